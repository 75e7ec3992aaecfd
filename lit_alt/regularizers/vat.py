"""Virtual adversarial training: Miyato, Maeda, Koyama and Ishii (2018), arXiv 1704.03976."""

import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div

from lit_alt.errors import InputError, check_positive, check_range
from lit_alt.regularizers.base import Batch, Losses, Regularizer, Step, logits_of
from lit_alt.regularizers.extra_passes import frozen_running_stats, full_precision
from lit_alt.regularizers.views import fit_plus_consistency
from lit_alt.utils.seeding import rewound_dropout


def kl_divergence(clean: Tensor, perturbed: Tensor) -> Tensor:
    """KL(clean ‖ perturbed) from logits, averaged over images, with no gradient through `clean`."""
    target = clean.detach().log_softmax(dim=1)
    return kl_div(perturbed.log_softmax(dim=1), target, reduction="batchmean", log_target=True)


def adversarial_direction(network: nn.Module, images: Tensor, start: Tensor, xi: float) -> Tensor:
    """One power iteration from `start`, towards the unit step that changes each prediction most."""
    if images.element_size() < 4:
        raise InputError(
            f"VAT's probe is lost to rounding in {images.dtype}. "
            "Use mixed or full precision, such as --trainer.precision bf16-mixed."
        )
    device = images.device
    # A confident prediction moves by less than float32 resolves near 1. MPS has no float64.
    wide = torch.float32 if device.type == "mps" else torch.float64
    with frozen_running_stats(network), full_precision(device), torch.enable_grad():
        with rewound_dropout(device), torch.no_grad():
            clean = network(images)
        probe = (xi * _unit(start)).requires_grad_()
        with rewound_dropout(device):
            probed = network(images + probe)
        (gradient,) = torch.autograd.grad(kl_divergence(clean.to(wide), probed.to(wide)), probe)
    return _unit(gradient)


def _unit(vectors: Tensor) -> Tensor:
    """Scale each image to L2 norm 1. One that is all zero stays so."""
    dims, tiny = tuple(range(1, vectors.ndim)), torch.finfo(vectors.dtype).tiny
    # Dividing by the largest entry first keeps the squares from underflowing.
    scaled = vectors / vectors.abs().amax(dims, keepdim=True).clamp_min(tiny)
    return scaled / torch.linalg.vector_norm(scaled, dim=dims, keepdim=True).clamp_min(tiny)


class VAT(Regularizer):
    """Cross-entropy, plus the change in the prediction under the worst step of a given length.

    Args:
        radius: The L2 norm of each image's perturbation, in normalised units.
        weight: The factor on the KL divergence.
        entropy_weight: The factor on the entropy of the clean prediction.
        xi: The length of the probe. The published 1e-6 is lost to rounding in float32.
    """

    def __init__(
        self,
        radius: float = 2.0,
        weight: float = 1.0,
        entropy_weight: float = 0.0,
        xi: float = 1e-2,
    ) -> None:
        super().__init__()
        check_positive("radius", radius)
        check_range("weight", weight, 0)
        check_range("entropy_weight", entropy_weight, 0)
        check_positive("xi", xi)
        self.radius = radius
        self.weight = weight
        self.entropy_weight = entropy_weight
        self.xi = xi

    def forward(self, network: nn.Module, batch: Batch, step: Step) -> Losses:
        images = step.augment(batch.all_images())
        with rewound_dropout(images.device):
            clean = logits_of(network, images)
        direction = adversarial_direction(network, images, step.randn_like(images), self.xi)
        with frozen_running_stats(network):
            perturbed = logits_of(network, images + self.radius * direction)

        losses = fit_plus_consistency(batch, [clean], kl_divergence(clean, perturbed), self.weight)
        if not self.entropy_weight:
            return losses
        entropy = -(clean.softmax(dim=1) * clean.log_softmax(dim=1)).sum(dim=1).mean()
        return losses._replace(total=losses.total + self.entropy_weight * entropy)
