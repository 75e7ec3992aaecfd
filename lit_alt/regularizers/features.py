"""A forward pass that also returns the network's last hidden layer."""

import torch
from torch import Tensor, nn

from lit_alt.errors import InputError
from lit_alt.regularizers.base import logits_of
from lit_alt.utils.layers import linear_calls


@torch.compiler.disable
def features_of(network: nn.Module, images: Tensor) -> tuple[Tensor, Tensor]:
    """Make a forward pass, and return the logits and the input of the last linear layer.

    Both have gradients, and are widened to float32. The pass is never compiled. If the network
    averages several test views, the features are those of the images as they are.
    """
    # A compiled graph would not run hooks that were added after it was built.
    with linear_calls(network, repeats=False) as calls, torch.compiler.set_stance("force_eager"):
        logits = logits_of(network, images)
    if not calls or calls[0].output.shape != logits.shape:
        raise InputError(
            f"The last hidden layer is needed, and {type(network).__name__} does not end in an "
            "nn.Linear. Choose another model.backbone or model.regularizer."
        )
    return logits, calls[0].features.to(logits.dtype)
