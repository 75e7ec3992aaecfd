import sys
import typing
from pathlib import Path

import pytest
import torch
import yaml

from lit_alt import load_run
from lit_alt.cli import main
from lit_alt.config.loading import load_config
from lit_alt.errors import InputError
from lit_alt.runs.identity import flatten
from tests.helpers import EXPERIMENTS, ROOT, TINY, config_of, error_of, parts_of

QUICKSTART = EXPERIMENTS / "quickstart.yaml"
PAPER_TEXT = ROOT / "configs" / "paper_text.yaml"
VAT = ROOT / "configs" / "method" / "vat.yaml"


def settings_of(*arguments):
    return dict(flatten(config_of(list(map(str, arguments))).settings))


def write(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def multiplying(value, levels=9):
    """A file of variables, each of which is `value` with V standing for the one before."""
    lines = [f"v{n + 1}: &v{n + 1} {value.replace('V', f'v{n}')}" for n in range(levels)]
    return "\n  ".join(["vars:", "v0: &v0 x", *lines])


def backward_chain(length):
    """A file in which each variable refers to the next, and the last is 7."""
    lines = [f"v{n}: ${{vars.v{n + 1}}}" for n in range(length)]
    return "\n  ".join(["vars:", *lines, f"v{length}: 7"])


def child(text, name="child.yaml"):
    return write(name, f"extends: ['{QUICKSTART}']\n{text}\n")


@pytest.mark.parametrize(
    "text",
    [
        "model: {optimizer: {init_args: {lr: 5e-4}}}",
        "model: {optimizer: {lr: 5e-4}}",
        "model: {optimizer: {class_path: SGD, init_args: {lr: 5e-4}}}",
        "model.optimizer.lr: 5e-4\ntrainer:\ndata:",
    ],
)
def test_overriding_one_key_keeps_the_rest(text):
    expected = settings_of("--config", QUICKSTART) | {"model.optimizer.lr": 0.0005}
    assert settings_of("--config", child(text)) == expected


@pytest.mark.parametrize(
    "switch",
    [
        ["--model.regularizer", "VAT"],
        ["--model.regularizer.class_path=lit_alt.regularizers.VAT"],
        ["--model.regularizer", "{class_path: VAT}"],
        ["--config", "vat.yaml"],
    ],
)
def test_switching_class_keeps_no_argument(switch):
    write("vat.yaml", "model: {regularizer: VAT}")
    settings = settings_of("--config", QUICKSTART, *switch, "--model.regularizer.radius", 3)
    assert (settings["model.regularizer.weight"], settings["model.regularizer.radius"]) == (1, 3)
    assert "model.regularizer.size" not in settings


def test_naming_the_same_class_keeps_its_arguments():
    same = settings_of("--config", QUICKSTART, "--model.regularizer", "DualCutout")
    assert same == settings_of("--config", QUICKSTART)


def test_flags_beat_files_wherever_they_stand():
    assert settings_of("--trainer.max_epochs", 7, "-c", QUICKSTART)["trainer.max_epochs"] == 7


def test_interpolation_sees_overrides():
    file = child("trainer: {min_epochs: '${trainer.max_epochs}'}")
    settings = settings_of("--config", file, "--trainer.max_epochs=7", "--vars.cutout_size=5")
    assert (settings["trainer.min_epochs"], settings["model.regularizer.size"]) == (7, 5)


def test_a_config_at_the_limits_is_read():
    many = f"\n  many: [{'1,' * 12_000}]"
    file = child(f"trainer: {{max_epochs: '${{vars.v0}}'}}\n{backward_chain(19)}{many}")
    assert load_config(file)["trainer.max_epochs"] == 7


def test_a_padded_number_means_in_a_file_what_it_means_as_a_flag(tmp_path):
    given = {
        "trainer.max_epochs": "010",
        "trainer.max_time": "10:00:00:00",
        "data.root": "007",
        "data.mean": "[010]",
        "model.optimizer.lr": "010",
    }
    file = child("\n".join(f"{key}: {text}" for key, text in given.items()))
    for config in load_config(file), load_config(QUICKSTART, given):
        assert [config[key] for key in given] == [
            10,
            "10:00:00:00",
            str(tmp_path / "007"),
            [10],
            10,
        ]


@pytest.mark.parametrize("text", ["+010", "0_10", "1:30"])
def test_a_number_is_never_read_as_octal_or_sexagesimal(text, tmp_path):
    for key, value in ("trainer.max_epochs", text), ("data.mean", f"[{text}]"):
        for arguments in [child(f"{key}: {value}")], [QUICKSTART, {key: value}]:
            with pytest.raises(InputError, match="plain digits"):
                load_config(*arguments)
    assert load_config(child(f"data.root: {text}"))["data.root"] == str(tmp_path / text)


def test_a_shared_ancestor_applies_once():
    child("trainer: {max_epochs: 7}", "parts/short.yaml")
    child("data: {batch_size: 8}", "parts/small.yaml")
    settings = settings_of(
        "--config", write("parts/both.yaml", "extends: [short.yaml, small.yaml]")
    )
    assert (settings["trainer.max_epochs"], settings["data.batch_size"]) == (7, 8)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HOME", str(tmp_path))
    file = child("data:\n  root: ~/mes données", "à côté/run one.yaml")
    file.write_bytes(file.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert settings_of("--config", f"~/{file}")["data.root"] == str(tmp_path / "mes données")


@pytest.mark.parametrize("name", ["2024", "007", "1e3", "true", "a=b"])
def test_a_folder_name_stays_text(tmp_path, name):
    parts = parts_of([f"--config={QUICKSTART}", "--run_dir", name, "--data.root", name])
    assert (parts.folder.path, parts.data.root) == (Path(name), tmp_path / name)


def test_callbacks_append_as_in_lightning():
    flags = "--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=heldout/loss"
    parts = parts_of([f"--config={QUICKSTART}", *flags])
    assert parts.trainer.early_stopping_callback.monitor == "heldout/loss"


def test_print_config_shows_the_merged_result(tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", f"--config={QUICKSTART}", "--print_config", "--model.backbone.depth=22"])
    printed = capsys.readouterr().out
    assert not stop.value.code
    assert list(tmp_path.iterdir()) == []
    assert yaml.safe_load(printed)["model"]["backbone"]["init_args"]["depth"] == 22
    expected = settings_of("--config", QUICKSTART, "--model.backbone.depth=22")
    assert settings_of("--config", write("printed.yaml", printed)) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("extends: [bad.yaml]", "cycle: bad.yaml -> bad.yaml"),
        ("extends: [gone.yaml]", "bad.yaml extends gone.yaml"),
        ("a: 1\n\tb: 2", "bad.yaml, line 2"),
        ("trainer: {}\ntrainer: {}", "duplicate key"),
        ("- a\n- b", "bad.yaml is not a config"),
        ("Not Found", "bad.yaml is not a config"),
        ("a: " + "[" * 999 + "]" * 999, "more than 20 deep"),
        ("#" * 200_000, "limit is 100,000 bytes"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("a: &a [*a]", "bad.yaml"),
        ("seed_everything: ${nowhere}", "Cannot fill in seed_everything"),
        ("model: {regularizer: [VAT]}", "model.regularizer must be a class name"),
        ("trainer: 3", "trainer"),
        ("data: {class_path: }", "data.class_path must name a class"),
        ("model.optimizer.lr: 1,5", "model.optimizer.lr must be float, not 1,5.\n"),
        ("run_dir: " + "${" * 3000 + "a" + "}" * 3000, "more than 20 deep"),
        ("seed_everything: " + "9" * 9000, "line 1, has a number of over 100 digits"),
        ("data: {batch_size: 0x" + "f" * 4000 + "}", "number of over 100 digits"),
        (f"data: {{batch_size: {10**30}}}", "data.batch_size is too large"),
        (multiplying("'" + "${vars.V}" * 10 + "'"), "may add at most 100,000 characters"),
        (multiplying("[" + "'${..V}'," * 10 + "]"), "may add at most 100,000 characters"),
        (multiplying("'" + "${oc.select:vars.V}" * 10 + "'"), "may add at most 100,000"),
        (multiplying("[" + "*V," * 10 + "]"), "bad.yaml"),
        (multiplying("${vars.V}", levels=2000), "Use fewer references"),
        (multiplying("${vars.V}", levels=21), "at most 20 references long"),
        (backward_chain(100), "at most 20 references long"),
        ("a: !!set {b}", "not valid YAML"),
        ("a: !!int ten", "not valid YAML"),
        ("vars: {cutout_sise: 5}", "Did you mean vars.cutout_size?"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_named(capsys, text, complaint):
    arguments = ["fit", "--config", QUICKSTART, "--config", write("bad.yaml", text)]
    assert complaint in error_of(capsys, arguments)


@pytest.mark.parametrize(
    ("arguments", "lost"),
    [
        (["-c", PAPER_TEXT, "-c", QUICKSTART], "paper_text.yaml"),
        (["-c", QUICKSTART, "--data.train_size=50", "--data=SVHN"], "--data.train_size"),
        (["-c", QUICKSTART, "--vars.masks=per_image", "--model.regularizer=VAT"], "--vars.masks"),
        (["-c", QUICKSTART, "--vars.size=1"], "--vars.size"),
        (["-c", QUICKSTART, "-c", PAPER_TEXT, "--vars.masks=per_image", "--data=Digits"], None),
        (["-c", QUICKSTART, "--data=SVHN", "--data.init_args.train_size=50"], None),
        (["-c", QUICKSTART, "-c", VAT, "--vars.vat_radius=1.5"], None),
        (["-c", QUICKSTART, "--trainer.callbacks+={class_path: ModelSummary}"], None),
    ],
)
def test_a_setting_without_effect_gets_a_warning(capsys, arguments, lost):
    settings_of(*arguments)
    warnings = capsys.readouterr().err
    assert f"{lost} has no effect" in warnings if lost else warnings == ""


@pytest.mark.parametrize(
    ("depth", "width", "limit"),
    [(6004, 1, "5,000 layers"), (10, 1000, "2,000,000,000 parameters"), (28, 10**9, "parameters")],
)
def test_an_absurd_network_is_refused_by_its_keys(capsys, depth, width, limit):
    flags = f"--model.backbone.depth={depth}", f"--model.backbone.width={width}"
    message = error_of(capsys, ["fit", "-c", QUICKSTART, *flags])
    assert limit in message
    assert f"depth (now {depth}) or model.backbone.width (now {width})" in message


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_a_network_that_does_not_fit_in_memory_is_refused_by_its_keys(capsys):
    import resource

    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (12 << 30, limits[1]))
    try:
        message = error_of(capsys, ["fit", "-c", QUICKSTART, "--model.backbone.width=160"])
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
    assert "too many for the memory here. Lower model.backbone.depth" in message


def test_a_large_network_that_is_counted_first_starts_from_the_same_weights(monkeypatch):
    direct = parts_of(["-c", QUICKSTART]).model.state_dict()
    monkeypatch.setattr("lit_alt.config.network_size.ORDINARY_PARAMETERS", 5000)
    torch.testing.assert_close(parts_of(["-c", QUICKSTART]).model.state_dict(), direct)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [(r"\${a}", "${a}"), (r"x\\\${a", r"x\${a"), (r"\${run_dir}$", "${run_dir}$")],
)
def test_an_escaped_reference_stays_text_when_it_is_read_back(tmp_path, capsys, typed, meant):
    flags = ["-c", str(QUICKSTART), f"--data.root={typed}"]
    parts = parts_of(flags)
    assert parts.config["data.root"] == str(tmp_path / meant)
    parts.folder.write_config(parts.config.as_yaml())
    with pytest.raises(SystemExit):
        main(["fit", *flags, "--print_config"])
    files = parts.folder.config, write("printed.yaml", capsys.readouterr().out)
    read_back = *(load_config(file) for file in files), load_config([], base=parts.config.settings)
    assert [config.settings for config in read_back] == [parts.config.settings] * 3
    assert load_run(parts.folder.path).config == parts.config.settings


def test_a_limit_of_1_is_one_batch_whatever_typing_has_cached():
    for clear in typing._cleanups:
        clear()
    assert typing.get_args(typing.Optional[float | int | None])[0] is float  # noqa: UP045
    limits = "--trainer.limit_val_batches=1", "--trainer.limit_test_batches=1.0"
    trainer = parts_of([f"--config={QUICKSTART}", *limits]).trainer
    assert (repr(trainer.limit_val_batches), repr(trainer.limit_test_batches)) == ("1", "1.0")


def test_a_default_that_is_a_text_enum_is_stored_as_its_text():
    timer = config_of([*TINY, "--trainer.callbacks=Timer"]).settings["trainer"]["callbacks"]
    assert timer["init_args"]["interval"] == "step"
