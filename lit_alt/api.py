"""The Python interface: train experiments, and load what they stored.

PyTorch is imported only by the calls that need it, so reading results is quick.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lit_alt.errors import InputError
from lit_alt.runs.folder import RunFolder
from lit_alt.runs.gaps import with_gaps
from lit_alt.runs.identity import flatten
from lit_alt.runs.names import data_name, method_name
from lit_alt.runs.stored import find_runs, is_run_folder, read_rows, read_run
from lit_alt.utils.files import expand_home

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.utils.data import DataLoader

    from lit_alt.analysis import Analysis
    from lit_alt.config.loading import Files, Overrides
    from lit_alt.evaluation.trained import Trained

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False)
class Run:
    """A stored run. The `overrides` of its methods are the flags of the matching command.

    Attributes:
        path: The run's folder.
        config: Its settings, as in config.yaml.
        result: The contents of result.json, or None if the run has not finished.
    """

    path: Path
    config: dict[str, Any]
    result: dict[str, Any] | None

    def __repr__(self) -> str:
        state = f"test error {self.result['test/error']:.2%}" if self.result else "unfinished"
        return f"<Run {self.path}: {state}>"

    @property
    def metrics(self) -> list[dict[str, float]]:
        """One row for each finished epoch: `pandas.DataFrame(run.metrics)`."""
        return read_rows(RunFolder(self.path), self.result)

    @property
    def summary(self) -> dict[str, Any]:
        """Settings and final results in one flat dict: `run.summary["model.optimizer.lr"]`."""
        settings, result = dict(flatten(self.config)), with_gaps(self.result or {})
        return {
            "path": str(self.path),
            "method": method_name(settings),
            "data": data_name(settings),
            "seed": settings["seed_everything"],
            "finished": self.result is not None,
            **settings,
            **{key: value for key, value in result.items() if not isinstance(value, dict | list)},
        }

    def network(self) -> "nn.Module":
        """The trained network, on the CPU and in eval mode: `run.network()(normalised_images)`.

        It is the backbone itself. With `model.test_views`, it is a module that averages those
        views, and holds the backbone as `backbone`.
        """
        return self._trained(None).network()

    def loader(
        self, split: Literal["train", "heldout", "test"], overrides: "Overrides" = None
    ) -> "DataLoader[tuple[Tensor, Tensor]]":
        """The run's own images, normalised and not augmented, with the labels that it used.

        Example:
            `for images, labels in run.loader("test"): ...`
        """
        return self._trained(overrides).loader(split)

    def logits(
        self, split: Literal["train", "heldout", "test"], overrides: "Overrides" = None
    ) -> "dict[str, Tensor]":
        """The network's outputs on a split, as a dict of tensors with a row for each image.

        It holds `logits`, the `labels` that the run used, `clean_labels` from before any label
        noise, and `ids`. An id is the image's place in the whole set that it came from: the
        training set, a supplied validation set or the test set.

        Example:
            `run.logits("test")["logits"].argmax(dim=1)`
        """
        from lit_alt.evaluation.logits import logits_of_split

        return logits_of_split(self._trained(overrides), split)

    def export(self, out: str | Path | None = None, overrides: "Overrides" = None) -> Path:
        """Write the network for use without lit_alt, and return the folder, by default export/.

        model.pt2 maps uint8 images (N, C, H, W) of the run's size to logits. model.json has the
        class names, and says how a file becomes such an image.

        Example:
            `torch.export.load(run.export("my_model") / "model.pt2").module()(images)`
        """
        from lit_alt.evaluation.export import export

        return export(self._trained(overrides), out)

    def test(
        self,
        overrides: "Overrides" = None,
        *,
        images: str | Path | None = None,
        name: str | None = None,
    ) -> dict[str, float]:
        """Evaluate the checkpoint on the test split, or on other labelled `images`.

        With a `name`, the run keeps the scores, and its `summary` and tables show them.

        Example:
            `run.test(images="cifar10c/fog", name="fog")["test/fog/error"]`
        """
        from lit_alt.evaluation import evaluate

        return self._refreshed(evaluate.test(self._trained(overrides), images, name))

    def validate(self, overrides: "Overrides" = None) -> dict[str, float]:
        """Measure the held-out error and the bound terms: `run.validate({"bounds.gamma": 2})`."""
        from lit_alt.evaluation import evaluate
        from lit_alt.evaluation.trained import WITHOUT_TRAINING, open_trained

        trained = open_trained(self.path, overrides=overrides, stand_ins=WITHOUT_TRAINING)
        return self._refreshed(evaluate.validate(trained))

    def predict(
        self,
        images: str | Path | None = None,
        overrides: "Overrides" = None,
        *,
        out: str | Path | None = None,
    ) -> list[dict[str, Any]]:
        """Classify a folder of images, or else the test split: `run.predict("new_photos")`.

        Returns a row for each image, and writes the rows to `out`, by default predictions.csv.
        """
        from lit_alt.evaluation.predict import predict

        return predict(self._trained(overrides), images, out)

    def analyze(self, overrides: "Overrides" = None) -> "Analysis":
        """Measure every bound term at full budget, and save it: `print(run.analyze())`."""
        from lit_alt.evaluation import evaluate

        return evaluate.analyze(self._trained(overrides))

    def measure(
        self, measures: Sequence[Any] | None = None, overrides: "Overrides" = None
    ) -> dict[str, float]:
        """Compute generalization measures on the final weights, and keep them with the run.

        `measures` is as `bounds.measures`, and may hold classes. By default it is the run's own
        list, or else the built-in measures that need no download.

        Example:
            `run.measure(["path_norm", WeightNorm])["measure/path_norm"]`
        """
        from lit_alt.evaluation.measure import measure

        return self._refreshed(measure(self.path, overrides=overrides, measures=measures))

    def certify(
        self,
        surrogate: "str | Path | Run | None" = None,
        images: str | Path | None = None,
        delta: float = 0.05,
        overrides: "Overrides" = None,
        *,
        max_images: int | None = None,
        encoder_size: int | None = None,
    ) -> dict[str, Any]:
        """Bound the network's true error with no held-out label, and write certificate.json.

        Args:
            surrogate: A pretrained encoder, by default facebook/dinov2-small, or another run.
            images: A folder of unlabelled images, in place of the run's held-out images.
            delta: The probability with which the bound may fail.
            overrides: Values by dotted key, such as `data.root` if the data has moved.
            max_images: The most images to fit on, to count on and to compare on. None is all.
            encoder_size: The side to which images are scaled for an encoder. None is 224.

        Example:
            `run.certify()["bound"]`
        """
        from lit_alt.evaluation.certify import certify

        other = surrogate.path if isinstance(surrogate, Run) else surrogate
        trained = self._trained(overrides)
        return self._refreshed(certify(trained, other, images, delta, max_images, encoder_size))

    def _refreshed(self, found: dict[str, Any]) -> dict[str, Any]:
        """Bring `result` up to date with what a method has just kept, and pass that on."""
        object.__setattr__(self, "result", read_run(self.path)[1])
        return found

    def _trained(self, overrides: "Overrides") -> "Trained":
        from lit_alt.evaluation.trained import open_trained

        return open_trained(self.path, overrides=overrides)


def fit(
    config: "Files", overrides: "Overrides" = None, *, run_dir: str | Path | None = None
) -> Run:
    """Train an experiment, or resume it if its folder holds a checkpoint.

    Args:
        config: An experiment file, or a list of files of which the later override the earlier.
        overrides: Values by dotted key, as the command's flags give them. A class of your own may
            stand in place of its import path.
        run_dir: The run's folder. By default it is under runs/, and named for the settings.

    Example:
        `run = lit_alt.fit("experiments/quickstart.yaml", {"trainer.max_epochs": 5})`
    """
    from lit_alt.config.loading import load_config
    from lit_alt.training.fit import fit_config

    loaded = load_config(config, overrides, run_dir=run_dir)
    folder, result = fit_config(loaded)
    if result and folder.is_finished():
        return load_run(folder.path)  # With any values that were added to the run later.
    # A trial writes nothing, and a rank on another machine may not see the folder.
    return Run(folder.path.absolute(), result["config"] if result else loaded.settings, result)


def adopt(
    config: "Files",
    weights: str | Path,
    overrides: "Overrides" = None,
    *,
    run_dir: str | Path | None = None,
) -> Run:
    """Test a network that was trained elsewhere, and keep it as a finished run.

    Args:
        config: An experiment file, or a list of them, that names the data and the backbone.
        weights: Whatever `model.init_from` takes, such as a state dict's file.
        overrides: Values by dotted key, as for `fit`.
        run_dir: The run's folder. By default it is under runs/, and named for the settings.

    Example:
        `lit_alt.adopt("resnet20.yaml", "resnet20.pt", run_dir="runs/resnet20").analyze()`
    """
    from lit_alt.evaluation.adopt import adopt_weights

    return load_run(adopt_weights(config, weights, overrides, run_dir).path)


def run_sweep(
    config: str | Path | Mapping[str, Any],
    overrides: "Overrides" = None,
    *,
    out: str | Path | None = None,
    seeds: Sequence[int] | None = None,
    launcher: str = "local",
    slots: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> list[Run]:
    """Train each unfinished run of a sweep, and return the runs that have begun.

    Args:
        config: The sweep file, or a dict with the same keys.
        overrides: Values by dotted key, for all runs.
        out: The sweep's folder. By default it is runs/ and the file's name. A dict needs one.
        seeds: The seeds to use in place of the file's.
        launcher: "local", "slurm" or "wandb".
        slots: How many runs train at a time. By default one for each GPU, or one on the CPU.
        slurm: Options for sbatch, such as `{"partition": "gpu"}`.
        dry_run: Only check the runs, and print their count and their cost.

    Example:
        `runs = lit_alt.run_sweep("experiments/cutout_cifar10.yaml", seeds=[0])`
    """
    from lit_alt.sweep.launch import launch
    from lit_alt.sweep.planning import plan_sweep

    sweep = plan_sweep(config, overrides, out, seeds)
    launch(sweep, launcher, slots, slurm or {}, dry_run)
    return _readable([run.folder.path for run in sweep.runs])


def load_run(folder: str | Path) -> Run:
    """Open a run's folder, whether or not the run has finished.

    Example:
        `lit_alt.load_run("runs/dual").result["test/error"]`
    """
    path = expand_home(folder)
    return Run(path.absolute(), *read_run(path))


def load_runs(folder: str | Path) -> list[Run]:
    """Open every run under a folder, such as a sweep's. A damaged run is left out, with a warning.

    Example:
        `pandas.DataFrame(run.summary for run in lit_alt.load_runs("runs/table1"))`
    """
    return _readable([run.folder.path for run in find_runs(expand_home(folder))])


def _readable(paths: Sequence[Path]) -> list[Run]:
    runs = []
    for path in filter(is_run_folder, dict.fromkeys(paths)):
        try:
            runs.append(load_run(path))
        except InputError as error:
            log.warning(f"{path} is left out. {error}")
    return runs
