"""The short recipe as a plain PyTorch loop, which `benchmarks.short_recipe` compares with.

    python -m benchmarks.plain_short_recipe IMAGES.pt SEED

Widths 64, 128 and 128, 8 epochs, batches of 400, float32 and channels-last. It uses nothing of
lit_alt, reads images that are already decoded, and prints its test error with flip averaging.
"""

import sys

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, unfold

WIDTHS, EPOCHS, BATCH, SHIFT = (64, 128, 128), 8, 400, 2


def build_network(images: Tensor, classes: int) -> nn.Sequential:
    stem = nn.Conv2d(3, 24, 2).requires_grad_(False)
    patches = unfold(images[:5000], 2).transpose(0, 1).flatten(1)
    variances, directions = torch.linalg.eigh(patches.cov())
    kernels = (directions / (variances + 5e-4).sqrt()).T.reshape(12, 3, 2, 2)
    stem.weight.copy_(torch.cat([kernels, -kernels]))

    def convolution(inputs: int, outputs: int) -> nn.Module:
        layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        nn.init.dirac_(layer.weight[:inputs])
        return layer

    def norm(channels: int) -> nn.Module:
        layer = nn.BatchNorm2d(channels, eps=1e-12, momentum=0.4)
        layer.weight.requires_grad_(False)
        return layer

    layers: list[nn.Module] = [stem, nn.GELU()]
    for inputs, width in zip((24, *WIDTHS), WIDTHS, strict=False):
        layers += [convolution(inputs, width), nn.MaxPool2d(2), norm(width), nn.GELU()]
        layers += [convolution(width, width), norm(width), nn.GELU()]
    head = nn.Linear(WIDTHS[-1], classes, bias=False)
    head.weight.data /= head.weight.data.std()
    return nn.Sequential(*layers, nn.MaxPool2d(3), nn.Flatten(), head)


@torch.no_grad()
def muon_step(kernel: Tensor, momentum: Tensor, rate: float) -> None:
    assert kernel.grad is not None
    momentum.mul_(0.6).add_(kernel.grad)
    update = kernel.grad.add(momentum, alpha=0.6).flatten(1)
    update /= update.norm()
    for _ in range(3):
        gram = update @ update.T
        update = 3.4445 * update + (-4.7750 * gram + 2.0315 * gram @ gram) @ update
    kernel.mul_(len(kernel) ** 0.5 / kernel.norm()).sub_(update.view(kernel.shape), alpha=rate)


def shifted(padded: Tensor, rows: Tensor) -> Tensor:
    """A random window of each chosen image, in channels-last layout."""
    side = torch.arange(padded.shape[2] - 2 * SHIFT, device=rows.device)
    down, across = torch.randint(2 * SHIFT + 1, (2, len(rows), 1), device=rows.device) + side
    windows = padded.permute(0, 2, 3, 1)[rows[:, None, None], down[:, :, None], across[:, None, :]]
    return windows.permute(0, 3, 1, 2)


def train(network: nn.Sequential, images: Tensor, labels: Tensor) -> None:
    trained = [param for param in network.parameters() if param.requires_grad]
    momenta = {param: torch.zeros_like(param) for param in trained if param.ndim == 4}
    groups = [
        {"params": [p for p in trained if p.ndim == axes], "lr": lr, "weight_decay": decay}
        for axes, lr in ((1, 0.053), (2, 0.67))
        for decay in [2e-6 * BATCH / lr]
    ]
    sgd = torch.optim.SGD(groups, momentum=0.85, nesterov=True)
    batches = len(images) // BATCH
    schedule = torch.optim.lr_scheduler.LinearLR(sgd, 1, 0, EPOCHS * batches)

    mirrored = torch.rand(len(images), 1, 1, 1, device=images.device) < 0.5
    padded = pad(torch.where(mirrored, images.flip(3), images), [SHIFT] * 4, mode="reflect")
    for epoch in range(EPOCHS):
        order = torch.randperm(len(images), device=images.device)
        for rows in order[: batches * BATCH].split(BATCH):
            batch = shifted(padded, rows)
            logits = network(batch.flip(3) if epoch % 2 else batch) / WIDTHS[-1]
            cross_entropy(logits, labels[rows], label_smoothing=0.2, reduction="sum").backward()
            for kernel, momentum in momenta.items():
                muon_step(kernel, momentum, 0.24 * (1 - schedule.last_epoch / (EPOCHS * batches)))
            sgd.step()
            schedule.step()
            network.zero_grad()


def main(file: str, seed: str) -> None:
    torch.manual_seed(int(seed))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    images, labels, test_images, test_labels = torch.load(file, map_location=device)
    std, mean = torch.std_mean(images.float(), dim=(0, 1, 2))
    images, test_images = (((x - mean) / std).permute(0, 3, 1, 2) for x in (images, test_images))
    network = build_network(images, int(labels.max()) + 1)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    train(network, images, labels)
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(x) + network(x.flip(3)) for x in test_images.split(BATCH)])
    print((logits.argmax(dim=1) != test_labels).float().mean().item())


if __name__ == "__main__":
    main(*sys.argv[1:])
