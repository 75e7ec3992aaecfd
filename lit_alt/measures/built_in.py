"""The generalization measures that come with lit_alt. None of them reads a held-out label.

S is the labelled training images, and U the held-out images. "The paper" is Kawaguchi et al.,
arXiv 1802.07426. "Jiang et al." is "Fantastic Generalization Measures", arXiv 1912.02178.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from lit_alt.errors import InputError, check_range
from lit_alt.measures.encoder import DEFAULT_ENCODER, DEFAULT_SIZE, Encoder
from lit_alt.measures.frozen import backbone_of, logits_of_batches
from lit_alt.measures.images import pass_size
from lit_alt.measures.interface import Measure, Samples
from lit_alt.measures.surrogate import differ, fit_surrogate, winners
from lit_alt.regularizers.cutout import mask_squares, side_for
from lit_alt.theory.margins import margins, zero_one_loss
from lit_alt.theory.variation import variation_by_order

CUTOUT_GRID = 8
PATH_POINTS = 9
MARGIN_QUANTILE = 0.1
ACCURACY_LOST, LEAST_NOISE = 0.1, 1e-3
LOG2_SIGMA_RANGE = -10.0, 2.0
BATCH_NORMS = nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm


class _Sampled(Measure):
    """A measure that passes some of the images through the network.

    Args:
        images: The most images of a set to use. More are slower and less noisy.
    """

    invariant = True
    default_images: int

    def __init__(self, images: int | None = None) -> None:
        self.images = self.default_images if images is None else images
        check_range(f"{type(self).__name__}'s images", self.images, 1)


class LabelFreeDiscrepancy(_Sampled):
    """D* of the paper's Theorem 1, on a coordinate that needs no label.

    It is the Kolmogorov-Smirnov distance between S and U of the top logit minus the second.
    """

    default_images = 1000

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        from scipy.stats import ks_2samp  # It is slow to import.

        sides = (_logits(network, x[: self.images]) for x in (samples.images, samples.unlabelled))
        leads = [margins(logits, logits.argmax(dim=1)).numpy() for logits in sides]
        return {"label_free_discrepancy": ks_2samp(*leads, method="asymp").statistic}


class LabelFreeVariation(_Sampled):
    """V[f] of the paper's Equation 4, with the network's own prediction in place of the label.

    It is the mean over U of the Hardy-Krause variation of the 0-1 loss, over an 8 × 8 grid of
    centres of a cutout that is half as wide as the image.
    """

    costly, default_images = True, 200

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        images, surfaces = samples.unlabelled[: self.images], []
        axes = [torch.linspace(0, n - 1, min(n, CUTOUT_GRID)).round() for n in images.shape[2:]]
        centres, side = torch.cartesian_prod(*axes).long().to(images.device), side_for(images, None)
        for image, own in zip(images, _logits(network, images).argmax(dim=1), strict=True):
            views = mask_squares(image.expand(len(centres), -1, -1, -1), centres, side)
            surfaces.append(_errors(network, views, own.expand(len(views))))
        orders = variation_by_order(torch.stack(surfaces).reshape(-1, *map(len, axes)))
        return {"label_free_variation": orders.sum(dim=1).mean().item()}


class MixupVariation(_Sampled):
    """V[f] of the paper's Theorem 1, along straight paths between two images of one class in S.

    It is the mean of Σ |Δf|, where f is the 0-1 loss at 9 points of a path, ends included.
    """

    costly, default_images = True, 1000

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        shares = torch.linspace(0, 1, PATH_POINTS).tolist()
        errors = _errors_on_paths(network, samples, self.images, shares)
        return {"mixup_variation": errors.diff(dim=0).abs().sum(dim=0).mean().item()}


class MixupError(_Sampled):
    """The error halfway between two images of one class in S: mean 1[h((x + x') / 2) ≠ y].

    It is the mixup factor of the measure with which Natekar and Sharma won PGDL 2020.
    """

    default_images = 1000

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        return {"mixup_error": _errors_on_paths(network, samples, self.images, [0.5]).mean().item()}


class InverseMargin(_Sampled):
    """1/γ², where γ is the 10th percentile of the margins on S (Jiang et al., Equation 22).

    It has no value unless γ is positive, which needs a training error below 10%.
    """

    default_images = 1000

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        logits = _logits(network, samples.images[: self.images])
        low = margins(logits, samples.labels[: self.images].cpu()).quantile(MARGIN_QUANTILE).item()
        return {"inverse_margin": low**-2 if low > 0 else math.nan}


class Flatness(_Sampled):
    """Magnitude-aware flatness, 1/σ² (Jiang et al., Equation 61). A sharper minimum has more.

    σ is found by bisection, such that normal noise of variance σ²w² + 0.001² on each parameter w
    costs 0.1 of the accuracy on S. It has no value unless that σ lies between 0.001 and 4. The
    fixed part of the noise keeps it from being invariant, which matters only for tiny weights.

    Args:
        images: The most training images to use.
        draws: The draws of the noise over which the accuracy is averaged.
        steps: The steps of the bisection, each of which halves the range of log σ.
    """

    costly, invariant, default_images = True, False, 500

    def __init__(self, images: int | None = None, draws: int = 10, steps: int = 10) -> None:
        super().__init__(images)
        check_range("Flatness's draws", draws, 1)
        check_range("Flatness's steps", steps, 1)
        self.draws, self.steps = draws, steps

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        images, labels = samples.images[: self.images], samples.labels[: self.images]
        generator, start = samples.generator, samples.generator.get_state()

        def noisy_error(sigma: float) -> float:
            noisy = {
                name: w + ((sigma * w).square() + LEAST_NOISE**2).sqrt() * normal(w)
                for name, w in network.named_parameters()
            }
            return (
                _errors(lambda x: functional_call(network, noisy, x), images, labels).mean().item()
            )

        def normal(like: Tensor) -> Tensor:
            return torch.randn(like.shape, generator=generator).to(like)

        limit = _errors(network, images, labels).mean().item() + ACCURACY_LOST
        low, high = LOG2_SIGMA_RANGE
        for _ in range(self.steps):
            middle = (low + high) / 2
            generator.set_state(start)  # The same noise for every σ makes the search smooth.
            error = sum(noisy_error(2**middle) for _ in range(self.draws)) / self.draws
            low, high = (low, middle) if error > limit else (middle, high)
        is_bracketed = low > LOG2_SIGMA_RANGE[0] and high < LOG2_SIGMA_RANGE[1]
        return {"flatness": 2 ** -(low + high) if is_bracketed else math.nan}


class PathNorm(Measure):
    """The sum over all paths of their squared products of weights (Jiang et al., Equation 44).

    It is found in float64, by squaring every weight and bias, feeding ones, and summing the
    outputs. A batch norm counts as the affine map that it is in eval mode. Activations must be
    ReLU or the like; pooling is applied as it is.
    """

    invariant = True

    @torch.no_grad()
    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        squared: Any = copy.deepcopy(backbone_of(network)).cpu().double()
        for layer in squared.modules():
            has_weights = bool(list(layer.parameters(recurse=False)))
            if isinstance(layer, BATCH_NORMS) and layer.running_var is not None:
                _make_affine(layer)
            elif has_weights and not isinstance(layer, nn.Conv2d | nn.Linear):
                raise InputError(
                    "Path norm is defined for convolutions, linear layers and batch norms with "
                    f"running statistics, and not for this {type(layer).__name__}."
                )
        for parameter in squared.parameters():
            parameter.square_()
        ones = torch.ones_like(samples.images[:1], device="cpu", dtype=torch.float64)
        return {"path_norm": _logits(squared, ones).sum().item()}


class DistanceFromInit(Measure):
    """Σ ‖W − W₀‖² / m, over the layers' matrices and kernels (Jiang et al., Equation 40, over m).

    It has no value where the initial weights are unknown, as for a network trained elsewhere.
    """

    invariant = False

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        total = sum(
            (weight.cpu().double() - samples.initial[name]).square().sum().item()
            for name, weight in network.named_parameters()
            if samples.initial and weight.ndim > 1
        )
        m = samples.train_size or len(samples.images)
        return {"distance_from_init": total / m if total else math.nan}


class SurrogateDisagreement(_Sampled):
    """P(h ≠ g) on U minus the training error, after Bazinet et al. (arXiv 2602.23128).

    h is the network, and g a logistic head on a pretrained encoder, fitted on S. Where g is much
    the better of the two, its predictions stand in for the held-out labels. It needs timm and
    transformers, which the `encoders` extra installs.

    Args:
        images: The most images of each set to use.
        encoder: A model on the Hugging Face Hub, a timm model, or a folder that holds one.
        encoder_size: The side, in pixels, to which images are scaled for it.
    """

    costly, default_images = True, 2000

    def __init__(
        self,
        images: int | None = None,
        encoder: str = DEFAULT_ENCODER,
        encoder_size: int = DEFAULT_SIZE,
    ) -> None:
        super().__init__(images)
        self.encoder, self.encoder_size = encoder, encoder_size

    def __call__(self, network: nn.Module, samples: Samples) -> dict[str, float]:
        images, labels = samples.images[: self.images], samples.labels[: self.images]
        unlabelled = samples.unlabelled[: self.images]
        encoder = Encoder(self.encoder, self.encoder_size, images.device)
        theirs = fit_surrogate(encoder, images, labels)(unlabelled)
        disagreement = differ(winners(_logits(network, unlabelled)), theirs).double().mean()
        excess = disagreement - _errors(network, images, labels).mean()
        return {"surrogate_disagreement": excess.item()}


BUILT_IN: dict[str, type[Measure]] = {
    "label_free_discrepancy": LabelFreeDiscrepancy,
    "label_free_variation": LabelFreeVariation,
    "mixup_variation": MixupVariation,
    "mixup_error": MixupError,
    "inverse_margin": InverseMargin,
    "flatness": Flatness,
    "path_norm": PathNorm,
    "distance_from_init": DistanceFromInit,
    "surrogate_disagreement": SurrogateDisagreement,
}
NEED_LOGITS = LabelFreeDiscrepancy, InverseMargin, PathNorm  # The others need only the winner.


def _logits(network: Any, images: Tensor) -> Tensor:
    batches = images.split(pass_size(images.device, images.shape))
    return logits_of_batches(network, batches).detach().cpu().double()


def _errors(network: Any, images: Tensor, labels: Tensor) -> Tensor:
    return zero_one_loss(margins(_logits(network, images), labels.cpu()))


def _errors_on_paths(
    network: nn.Module, samples: Samples, most: int, shares: list[float]
) -> Tensor:
    """Return the 0-1 loss by share and by path. A path joins an image to the next of its class."""
    labels = samples.labels.cpu()
    partners = torch.arange(len(labels))
    for label in labels.unique():
        partners[labels == label] = partners[labels == label].roll(-1)
    rows = (partners != torch.arange(len(labels))).nonzero()[:most, 0]
    if not len(rows):
        raise InputError("A mixup path needs two training images of one class.")
    starts, ends = samples.images[rows], samples.images[partners[rows]]
    return torch.stack([_errors(network, starts.lerp(ends, t), labels[rows]) for t in shares])


def _make_affine(norm: Any) -> None:
    """Move a batch norm's statistics into its weight and bias, which keeps its function."""
    scale = (1 if norm.weight is None else norm.weight) / (norm.running_var + norm.eps).sqrt()
    shift = (0 if norm.bias is None else norm.bias) - scale * norm.running_mean
    norm.weight, norm.bias = nn.Parameter(scale), nn.Parameter(shift)
    norm.running_mean.zero_()
    norm.running_var.fill_(1 - norm.eps)
