"""Checks that every regularizer should pass, for the tests of your own. They need no pytest."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Self

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import batch_norm, cross_entropy, one_hot
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.modules.dropout import _DropoutNd

from lit_alt.augmentation.preprocessing import Preprocessing
from lit_alt.regularizers import Batch, Losses, Regularizer, Step
from lit_alt.regularizers.late_parameters import LATE_PARAMETERS, has_late_parameters
from lit_alt.sharding import Shard

__all__ = ["check_regularizer"]

Build = Callable[..., Regularizer]

CLASSES = 10
BATCH_SIZE = 5
PREPROCESSING = Preprocessing(mean=(127.5,) * 3, std=(64.0,) * 3, padding=4, flip=True)


def check_regularizer(build: Build) -> None:
    """Raise an AssertionError that names the first fault found in a regularizer.

    It runs single steps of a small network on random 32 × 32 colour images of 10 classes, with and
    without unlabelled ones, on the CPU.

    Args:
        build: The class, or a function that builds it, such as `partial(Mine, size=8)`. If it takes
            a `weight`, then 0 must leave only cross-entropy, and 1 must change the network's
            gradient.
    """
    checks: list[Callable[[Build, Batch], None]] = [
        _check_step,
        partial(_check_step, autocast=True),
        _check_determinism,
        _check_ranks,
    ]
    if "weight" in inspect.signature(build).parameters:
        checks += [_check_weight_zero, _check_weight_matters]
    with torch.random.fork_rng(devices=[]):
        for check in checks:
            for unlabelled in False, True:
                check(build, _batch(BATCH_SIZE, unlabelled))


class _Trial(nn.Module):
    """A new network and regularizer, the same each time."""

    def __init__(self, build: Build, dtype: torch.dtype, confidence: float = 1) -> None:
        super().__init__()
        torch.default_generator.manual_seed(0)
        self.network = nn.Sequential(
            nn.Conv2d(3, 4, 5, stride=3),
            nn.BatchNorm2d(4),
            nn.Tanh(),
            nn.Flatten(),
            nn.Linear(400, 12),
            nn.Tanh(),
            head := nn.Linear(12, CLASSES),
        )
        with torch.no_grad():
            head.weight.mul_(confidence)
        self.regularizer = build()
        self.regularizer.on_network_ready(self.network)
        self.dtype = dtype
        self.to(dtype)
        if any(map(nn.parameter.is_lazy, self.parameters())):
            self(_batch(BATCH_SIZE, unlabelled=False))

    def without_dropout(self) -> Self:
        """Turn off a head's dropout, which draws from the global generator as a network's does."""
        for layer in self.modules():
            if isinstance(layer, _DropoutNd):
                layer.p = 0
        return self

    def without_batch_statistics(self) -> Self:
        """Have batch norm use fixed statistics. Ranks share a batch's only on GPUs."""
        for layer in self.modules():
            if isinstance(layer, _BatchNorm):
                ones = torch.ones(layer.num_features, dtype=self.dtype)
                vars(layer)["forward"] = partial(
                    batch_norm,
                    running_mean=torch.zeros_like(ones),
                    running_var=ones,
                    weight=layer.weight,
                    bias=layer.bias,
                )
        return self

    def forward(self, batch: Batch, shard: Shard = Shard()) -> Losses:
        generator = torch.Generator().manual_seed(0)
        augment = PREPROCESSING.augmenter(generator, shard, self.dtype)
        return self.regularizer(self.network, batch, Step(0.5, generator, augment, shard))

    def gradient(self, loss: Tensor, prefix: str = "") -> Tensor:
        """Return the gradient in all trainable parameters whose names start with `prefix`."""
        _require(loss.requires_grad, "The total has no gradient: it must not be detached.")
        parameters = {
            name: value
            for name, value in self.named_parameters()
            if value.requires_grad and name.startswith(prefix)
        }
        gradients = torch.autograd.grad(loss, list(parameters.values()), allow_unused=True)
        for name, gradient in zip(parameters, gradients, strict=True):
            _require(gradient is not None, f"{name} gets no gradient, which stops DDP.")
        return torch.cat([gradient.flatten() for gradient in gradients])


def _batch(size: int, unlabelled: bool) -> Batch:
    generator = torch.Generator().manual_seed(1)
    images, others, reference = torch.randint(256, (3, size, 3, 32, 32), generator=generator).byte()
    labels = torch.randint(CLASSES, (size,), generator=generator)
    batch = Batch(images, labels, reference=reference, ids=torch.arange(size))
    if unlabelled:
        return batch._replace(unlabelled=others, unlabelled_ids=torch.arange(size, 2 * size))
    return batch


def _check_step(build: Build, batch: Batch, autocast: bool = False) -> None:
    trial = _Trial(build, torch.float32)
    when = " under autocast" if autocast else ""
    known = list(trial.parameters())
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        total, logits, logs = trial(batch)
    for name, value in {**logs, "total": total}.items():
        _require(isinstance(value, Tensor) and value.ndim == 0, f"{name} must be a scalar tensor.")
        _require(value.isfinite(), f"{name} is not finite{when}.")
        _require(
            value.dtype not in (torch.bfloat16, torch.float16),
            f"{name} is {value.dtype}{when}. Widen the logits with logits_of.",
        )
    _require(
        logits.shape == (len(batch.labels), CLASSES),
        f"The logits have shape {tuple(logits.shape)}. Return a row for each labelled image.",
    )
    _require(not has_late_parameters(total, known), f"The method {LATE_PARAMETERS}")
    _require(trial.gradient(total).isfinite().all(), f"The gradient is not finite{when}.")
    _require(
        all(layer.training for layer in trial.network.modules()),
        "The network is left in eval mode. Restore its mode.",
    )


def _check_determinism(build: Build, batch: Batch) -> None:
    gradients = []
    for global_seed in range(4):  # More than two, since a draw may have few outcomes.
        trial = _Trial(build, torch.float64).without_dropout()
        torch.default_generator.manual_seed(global_seed)
        gradients.append(trial.gradient(trial(batch).total))
    _require(
        all(torch.equal(gradient, gradients[0]) for gradient in gradients),
        "The same step gives different gradients. Draw all random numbers from the Step.",
    )


class _SimulatedShard(Shard):
    """A rank that takes turns with the others in one process.

    A sum over ranks takes each other rank's term from that rank's latest turn.
    """

    terms: list[list[Tensor]]  # By rank, then in the order of the sums.

    def _sum_over_ranks(self, tensor: Tensor) -> Tensor:
        own = self.terms[self.rank]
        own.append(tensor)
        ready = [terms[len(own) - 1] for terms in self.terms if len(terms) >= len(own)]
        return torch.stack(ready).sum(dim=0)


def _loss_over_ranks(trial: _Trial, batch: Batch, world_size: int) -> Tensor:
    """Compute the loss whose gradient DDP would apply on `world_size` ranks."""
    terms: list[list[Tensor]] = [[] for _ in range(world_size)]

    def turn(rank: int) -> Tensor:
        shard = _SimulatedShard(rank, world_size, len(batch.labels))
        shard.terms, terms[rank] = terms, []
        local = Batch._make(None if field is None else field[shard.rows] for field in batch)
        # Each turn starts from the same state, as each rank has its own.
        buffers = {name: buffer.clone() for name, buffer in trial.named_buffers()}
        return functional_call(trial, buffers, (local, shard)).total * shard.weight

    rounds = 0
    while rounds <= len(terms[0]):  # Each round settles one more of the sums.
        totals = [turn(rank) for rank in range(world_size)]
        rounds += 1
    return torch.stack(totals).mean()


def _check_ranks(build: Build, batch: Batch) -> None:
    # Uneven parts; then more ranks than images, as in a short last batch.
    for size, world_size in (BATCH_SIZE, 2), (2, 3):
        part = Batch._make(None if field is None else field[:size] for field in batch)
        alone, together = (
            _Trial(build, torch.float64).without_dropout().without_batch_statistics()
            for _ in range(2)
        )
        expected, total = alone(part).total, _loss_over_ranks(together, part, world_size)
        _require(
            _close(total, expected) and _close(together.gradient(total), alone.gradient(expected)),
            f"Under DDP, {world_size} ranks would train other weights than one. Average the loss "
            "over images, draw for each image with step.randint or step.randn_like, and pass "
            "anything that mixes images through step.shard.gather.",
        )


def _check_weight_zero(build: Build, batch: Batch) -> None:
    """Require that at weight 0 the loss is a weighted mean of the rows' cross-entropies.

    A row's share s and its label y show in its gradient, which is s · (softmax − one_hot(y)).
    """
    trial = _Trial(partial(build, weight=0.0), torch.float64)
    outputs: list[Tensor] = []
    trial.network.register_forward_hook(lambda network, images, logits: outputs.append(logits))
    total = trial(batch).total
    outputs = [logits for logits in outputs if logits.requires_grad]
    gradient = torch.cat(torch.autograd.grad(total, outputs, materialize_grads=True))
    logits, labels = torch.cat(outputs).detach(), gradient.argmin(dim=1)
    direction = logits.softmax(dim=1) - one_hot(labels, CLASSES)
    shares = gradient.norm(dim=1) / direction.norm(dim=1)
    class_shares = batch.labels.bincount(minlength=CLASSES).double() / len(batch.labels)
    _require(
        _close(gradient, shares[:, None] * direction)
        and _close(labels.bincount(shares, minlength=CLASSES), class_shares)
        and _close(total, shares @ cross_entropy(logits, labels, reduction="none")),
        "With weight 0, the total is not the mean cross-entropy of the labelled images.",
    )


def _check_weight_matters(build: Build, batch: Batch) -> None:
    def gradient(weight: float, confidence: float) -> Tensor:
        trial = _Trial(partial(build, weight=weight), torch.float64, confidence=confidence)
        return trial.gradient(trial(batch).total, prefix="network.")

    _require(
        # A penalty may apply only to confident predictions, as FixMatch's does.
        any(
            not gradient(0.0, confidence).equal(gradient(1.0, confidence))
            for confidence in (1, 100)
        ),
        "Weights 0 and 1 give the network the same gradient. Is the penalty detached, or always 0?",
    )


def _close(actual: Tensor, expected: Tensor) -> bool:
    """Compare with a tolerance that allows for a method that computes in float32."""
    return bool((actual - expected).abs().max() <= 1e-5 * expected.abs().max())


def _require(holds: Tensor | bool, fault: str) -> None:
    if not holds:  # Not `assert`, which python -O removes.
        raise AssertionError(fault)
