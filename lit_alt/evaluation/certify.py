"""`certify`: bounds a trained network's true error, with no held-out label.

The network errs only where a surrogate errs, which is counted on training images that the
surrogate never saw, or where the two differ, which is counted on unlabelled images.
"""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lit_alt.data import ImageDataModule, Split
from lit_alt.data.copies import repeats_in
from lit_alt.data.custom import read_unlabelled
from lit_alt.data.description import Description
from lit_alt.errors import InputError, check_range
from lit_alt.evaluation.certificate_conditions import (
    are_comparable,
    check_labels,
    check_population,
    refusal,
    traced_history,
)
from lit_alt.evaluation.certificate_store import check_can_keep, keep_certificate
from lit_alt.evaluation.evaluate import restore_finished
from lit_alt.evaluation.trained import Trained, open_trained
from lit_alt.measures.encoder import DEFAULT_ENCODER, DEFAULT_SIZE, Encoder
from lit_alt.measures.frozen import FrozenNetwork
from lit_alt.measures.images import SplitImages
from lit_alt.measures.measure_list import shuffled_rows
from lit_alt.measures.surrogate import FEWEST_FITTED, Classify, differ, fit_surrogate, winners
from lit_alt.runs.folder import FORMAT_VERSION
from lit_alt.runs.identity import digest, experiment_settings, flatten
from lit_alt.runs.migrations import predates_corrections
from lit_alt.runs.names import method_name
from lit_alt.runs.stored import is_run_folder, read_run
from lit_alt.runs.tuning import tuning_choices
from lit_alt.runs.validity import TOLERATED_COPIES, own_heldout_uses
from lit_alt.theory.concentration import check_delta, clopper_pearson_upper, surrogate_certificate
from lit_alt.training.lineage import History, marks_in
from lit_alt.training.process import contained
from lit_alt.training.result import facts_about_splits
from lit_alt.utils.files import expand_home

log = logging.getLogger(__name__)

ASSUMPTIONS = (
    "The training images and the unlabelled images are independent draws from one population, and "
    "the training labels are true. Only exact copies were looked for.",
    "Nobody chose the network or its settings by looking at the unlabelled images, or at its "
    "error on them.",
    "The surrogate and its settings were chosen beforehand.",
)


class Surrogate(NamedTuple):
    """A second classifier, what shaped it, and the training images on which it is counted.

    `label` is the same for the surrogates of an experiment's seeds. `choices` counts the
    candidates from which images that the certificate uses may have chosen it.
    """

    name: str
    label: str
    classify: Classify
    history: History
    counted: Split
    choices: int = 1


@contained()
def certify(
    trained: Trained,
    surrogate: str | Path | None = None,
    images: str | Path | None = None,
    delta: float = 0.05,
    max_images: int | None = None,
    encoder_size: int | None = None,
) -> dict[str, Any]:
    """Return the certificate, and write it to the run's folder. See `Run.certify`."""
    check_delta(delta)
    if max_images is not None:
        check_range("max_images", max_images, FEWEST_FITTED)
    (data, *_), network = restore_finished(trained)
    check_labels(data)
    check_can_keep(trained.folder)
    check_population(data, "train_size", "labelled_size")
    source, unlabelled = _unlabelled(trained, data, images)
    history = traced_history(trained, data, "network")
    unlabelled = _one_of_each_group(unlabelled)
    tolerated = TOLERATED_COPIES if images is None else 0
    seen = _copies(unlabelled, history, "network", tolerated)

    surrogate = str(surrogate or DEFAULT_ENCODER)
    if is_run_folder(expand_home(surrogate)):
        second = _other_run(expand_home(surrogate), trained, history, data, max_images)
    else:
        encoder = Encoder(surrogate, encoder_size or DEFAULT_SIZE, network.device)
        second = _head_on(encoder, data.splits.labelled, max_images)
    seen |= _copies(unlabelled, second.history, "surrogate", tolerated)

    rows = shuffled_rows(len(unlabelled))[:max_images]
    unlabelled, seen, counted = unlabelled.select(rows), seen[rows], second.counted
    pixels = _pixels(unlabelled)
    differs = differ(_classifier(network, data)(pixels), second.classify(pixels))
    errs = differ(second.classify(_pixels(counted)), counted.labels)
    # An image that is not a fresh draw is no evidence, so it counts against the network.
    stale = (
        second.history.has_met(counted) | repeats_in(counted),
        seen | repeats_in(unlabelled),
    )
    errors, disagreements = int((errs | stale[0]).sum()), int((differs | stale[1]).sum())
    if copies := sum(int(mask.sum()) for mask in stale):
        log.warning(
            f"{copies:,} images are copies of others, and count as errors or disagreements."
        )

    choices = second.choices
    if images is None:
        choices *= tuning_choices(trained.folder)
    share = delta / choices
    unseen = "the unlabelled images"
    certificate = {
        "format_version": FORMAT_VERSION,
        "bound": surrogate_certificate(errors, len(counted), disagreements, len(rows), share),
        "surrogate_term": clopper_pearson_upper(errors, len(counted), share / 2),
        "disagreement_term": clopper_pearson_upper(disagreements, len(rows), share / 2),
        "delta": delta,
        "choices": choices,
        "errors": errors,
        "n": len(counted),
        "disagreements": disagreements,
        "u": len(rows),
        "copies": copies,
        "surrogate": second.name,
        "surrogate_label": second.label,
        "images": source,
        "grouped": data.splits.labelled.groups is not None,
        "weights": trained.weights,
        "assumptions": [
            *ASSUMPTIONS,
            *(
                f"What the network took from {name} owes nothing to {unseen}."
                for name in history.assumed
            ),
            *(
                f"What the surrogate took from {name} owes nothing to {unseen}, to the images on "
                "which it is counted, or to the network."
                for name in second.history.assumed
            ),
        ],
    }
    keep_certificate(trained.folder, certificate)
    return certificate


def _unlabelled(
    trained: Trained, data: ImageDataModule, images: str | Path | None
) -> tuple[str, Split]:
    """Return a name for the unlabelled images, and the images. Nothing reads their labels."""
    if images is None:
        if uses := own_heldout_uses(trained.record):
            raise refusal(f"{uses[0]}. Give other unlabelled images with --images.")
        if not data.splits.val:
            check_population(data, "test_size")
        record = trained.record
        facts = facts_about_splits(data) if predates_corrections(record) else record
        if facts.get("heldout_is_unlike_training"):
            raise refusal(
                "the classes have other shares in the held-out split than in the training images, "
                "so the two terms would be about different populations. Give images like the "
                "training images with --images, or train with data.val_size."
            )
        if data.splits.val:
            return "the validation split", data.splits.val
        return "the test split", data.splits.test
    if data.splits.train.groups is not None:
        raise refusal(
            "nothing says which group of data.group_column each of these images is in. Leave out "
            "--images, and make them the data's validation split."
        )
    if _pixels(data.splits.train.select(torch.arange(1))).is_floating_point():
        raise InputError(
            f"{data.name} has transforms of its own, which cannot be applied to a folder. "
            "Leave out --images, and make these images its validation set."
        )
    place = expand_home(images).absolute()
    return str(place), read_unlabelled(place, Description.of(data))[1]


def _copies(unlabelled: Split, history: History, whom: str, tolerated: float) -> Tensor:
    copies = history.has_met(unlabelled)
    if copies.double().mean() > tolerated:
        raise refusal(
            f"{int(copies.sum()):,} of the {len(copies):,} unlabelled images are images on which "
            f"the {whom} was trained or selected. Give only fresh images with --images."
        )
    return copies


def _head_on(encoder: Encoder, labelled: Split, most: int | None) -> Surrogate:
    """Fit a head on one half of the training images, to be counted on the other."""
    draws = _one_of_each_group(labelled)
    order = shuffled_rows(len(draws))
    fitted, counted = (draws.select(order[start::2][:most]) for start in (0, 1))
    classify = fit_surrogate(encoder, _pixels(fitted), fitted.labels)
    assumed = f"the pretrained encoder {encoder.name}"
    if "dinov2" in encoder.name.lower():
        assumed += ", whose training data was gathered with the help of CIFAR and other sets,"
    label = f"a head on {encoder.name} at {encoder.size} pixels"
    history = History(marks_in([fitted]), assumed=[assumed])
    return Surrogate(
        f"{label}, fitted on {len(fitted):,} images", label, classify, history, counted
    )


def _other_run(
    folder: Path,
    certified: Trained,
    network_history: History,
    data: ImageDataModule,
    most: int | None,
) -> Surrogate:
    """Count another run on those training images that it was neither trained nor selected on."""
    shared = ["trainer.accelerator"]
    roots = [
        dict(flatten(read_run(path)[0])).get("data.root")
        for path in (folder, certified.folder.path)
    ]
    if roots[0] and roots[0] == roots[1]:  # If the data has moved, it has for both.
        shared.append("data.root")
    trained = open_trained(folder, overrides={key: certified.config[key] for key in shared})
    (own, *_), network = restore_finished(trained)
    classes = Description.of(own).class_names, Description.of(data).class_names
    if classes[0] != classes[1] or not are_comparable(own, data):
        raise refusal(
            f"{folder} has other classes than the run, or images of another size or with other "
            "transforms, which cannot be matched by content. Train it on the run's data."
        )
    check_population(own, "train_size")
    history = traced_history(trained, own, "surrogate")
    history |= History(data.with_their_groups(history.marks))
    # An adopted network is also the plain file that it came from.
    names = network_history.ancestors if "trained_elsewhere" in certified.checkpoint else []
    if {certified.weights, *names} & {*history.ancestors}:
        raise refusal(
            f"the surrogate {folder} is the network itself, or derives from it through "
            "model.init_from or as its student. Train a surrogate from scratch."
        )
    labelled = _one_of_each_group(data.splits.labelled)
    fresh = (~history.has_met(labelled)).nonzero()[:, 0]
    if not len(fresh):
        raise refusal(
            f"the surrogate {folder} was trained or selected on every training image of the run, "
            "which leaves none to count its errors on. Train it with data.val_size, and without "
            "early stopping."
        )
    counted = labelled.select(fresh[shuffled_rows(len(fresh))[:most]])
    settings = experiment_settings(trained.checkpoint["config"])
    label = f"a run of {method_name(settings)} ({digest(settings)[:6]})"
    choices = tuning_choices(trained.folder)
    classify = _classifier(network, own)
    return Surrogate(f"the run {folder.absolute()}", label, classify, history, counted, choices)


def _one_of_each_group(split: Split) -> Split:
    """Keep one image of each group, such as a patient, since only groups are independent draws."""
    return split if split.groups is None else split.select((~repeats_in(split)).nonzero()[:, 0])


def _classifier(network: FrozenNetwork, data: ImageDataModule) -> Classify:
    def classify(pixels: Tensor) -> Tensor:
        split = Split(pixels.permute(0, 2, 3, 1), torch.zeros(len(pixels)))
        return winners(network.logits_on(SplitImages.for_module(split, data, network.module)))

    return classify


def _pixels(split: Split) -> Tensor:
    return split.batch(torch.arange(len(split)))[0]
