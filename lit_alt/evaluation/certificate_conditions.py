"""Finds out from a run's record what shaped its network, and refuses what would void a bound."""

from lit_alt.data import ImageDataModule
from lit_alt.data.description import Description
from lit_alt.data.splits import is_unbalanced
from lit_alt.errors import InputError
from lit_alt.evaluation.trained import Trained
from lit_alt.training.lineage import History, RunImages, history_of


def traced_history(trained: Trained, data: ImageDataModule, whom: str) -> History:
    """Return all that shaped a run's weights, or refuse if a part of it cannot be told."""
    history = history_of(trained.checkpoint, RunImages.of(data))
    if history.untraced:
        raise refusal(
            f"the {whom}'s history cannot be traced, since {history.untraced[0]}. "
            "Restore that run and its data, or train from scratch."
        )
    return history


def are_comparable(first: ImageDataModule, second: ImageDataModule) -> bool:
    """Whether an image that both hold is sure to have the same pixels in both."""
    if Description.of(first).image_shape != Description.of(second).image_shape:
        return False
    own, other = RunImages.of(first), RunImages.of(second)
    return "random" not in (own.form, other.form) and own.can_be_matched_with(other)


def check_labels(data: ImageDataModule) -> None:
    """Require training images on which an error rate is that of the population."""
    if data.label_noise:
        raise refusal(
            f"data.label_noise is {data.label_noise}, so the surrogate's error would be counted "
            "against noisy labels. Certify a run without it."
        )
    if getattr(data.preprocessing, "is_random", False):
        raise refusal(
            "the training images pass through random transforms, so they are not of the same "
            "population as the unlabelled ones. Read them with lit_alt.data.Custom."
        )


def check_population(data: ImageDataModule, *keys: str) -> None:
    """Refuse the class-balanced subsets that `keys` ask for, if the data itself is unbalanced."""
    if "class shares" in data.corrections():  # Its `train_size` keeps the classes' shares.
        keys = tuple(key for key in keys if key != "train_size")
    if not any(getattr(data, key) for key in keys):
        return
    train, test = data.read()
    counts = train.labels[train.labels >= 0].bincount(minlength=data.num_classes).tolist()
    for key in keys:
        whole = (
            len(test) if key == "test_size" else len(train) - data.val_size - data.reference_size
        )
        if (getattr(data, key) or whole) < whole and is_unbalanced(train.labels):
            raise refusal(
                f"data.{key} draws a class-balanced subset of data whose classes have from "
                f"{min(counts):,} to {max(counts):,} images, so the two terms would be about "
                f"different populations. Set data.{key} to null."
            )


def refusal(reason: str) -> InputError:
    return InputError(f"The certificate would not be valid: {reason}")
