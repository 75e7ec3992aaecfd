"""Four SGD steps of the code released with the paper, through the Table 1 experiment files."""

import numpy as np
import pytest
import torch
from torch import nn

from lit_alt.regularizers import Batch, Step, cutout
from tests.helpers import EXPERIMENTS, parts_of


def load_initial_weights(network, vectors):
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    groups = {
        "conv3": [layer for layer in convolutions if layer.kernel_size == (3, 3)],
        "conv1": [layer for layer in convolutions if layer.kernel_size == (1, 1)],
        "linear": [network.head],
    }
    for group, layers in groups.items():
        for index, layer in enumerate(layers):
            names = ("weight", "bias")
            layer.load_state_dict({name: vectors[f"{group}.{index}.{name}"] for name in names})


@pytest.mark.parametrize("method", ["standard", "single", "dual"])
def test_losses_and_logits_match_to_1e_9(method, shared, monkeypatch):
    with np.load(shared / "vectors" / "released_steps.npz") as file:
        vectors = {name: torch.from_numpy(file[name]) for name in file}
    parts = parts_of(
        [
            f"--config={EXPERIMENTS / f'cifar10_{method}.yaml'}",
            "--model.backbone.depth=10",
            "--model.backbone.width=1",
        ]
    )
    network, regularizer = parts.model.backbone.double(), parts.model.regularizer
    load_initial_weights(network, vectors)
    optimizer = parts.model.build_optimizer(network.parameters())

    def normalize(images):
        return parts.data.applied_preprocessing.normalize(images, torch.float64)

    def check_probe(name):
        logits = network.eval()(normalize(vectors["probe_images"].permute(0, 3, 1, 2)))
        torch.testing.assert_close(logits, vectors[f"{name}.probe_logits"], rtol=0, atol=1e-9)

    def recorded_centre(images, step, masks):
        assert masks == "per_batch"
        return next(views)[None]

    monkeypatch.setattr(cutout, "draw_centres", recorded_centre)
    check_probe("initial")
    network.train()
    losses = []
    for images, labels, centres in zip(
        vectors["images"], vectors["labels"], vectors["centres"], strict=True
    ):
        views = iter(centres)
        batch = Batch(images.permute(0, 3, 1, 2), labels)
        loss = regularizer(network, batch, Step(0.0, torch.Generator(), normalize)).total
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    torch.testing.assert_close(torch.stack(losses), vectors[f"{method}.losses"], rtol=0, atol=1e-9)
    check_probe(method)
