import numpy as np
import pytest
import torch

from lit_alt.errors import InputError
from lit_alt.optimizers import MuonSGD

BATCH = 40
SHAPES = (6, 4, 3, 3), (20, 1, 2, 2), (5, 6), (6,)


def by_the_formulas(start, summed_gradients, factors, rate):
    """airbench's updates of one tensor in NumPy, for a loss that is summed over the batch."""
    weights, velocity = start.copy(), np.zeros_like(start)
    for gradient, factor in zip(summed_gradients, factors, strict=True):
        if start.ndim == 4:
            velocity = 0.6 * velocity + gradient
            g = (gradient + 0.6 * velocity).reshape(len(start), -1)
            g = g / np.linalg.norm(g)
            for _ in range(3):
                a = g @ g.T
                g = 3.4445 * g + (-4.7750 * a + 2.0315 * a @ a) @ g
            weights = weights * np.sqrt(len(start)) / np.linalg.norm(weights)
            weights = weights - rate * factor * g.reshape(start.shape)
        else:
            decayed = gradient + 2e-6 * BATCH / rate * weights
            velocity = 0.85 * velocity + decayed
            weights = weights - rate * factor * (decayed + 0.85 * velocity)
    return weights


def parameters(random):
    params = [torch.tensor(random.normal(size=shape)) for shape in SHAPES]
    params[0] = params[0].contiguous(memory_format=torch.channels_last)
    return [param.requires_grad_() for param in params]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("group", [{}, {"lr": 0.1}])
def test_it_follows_the_formulas_under_a_schedule(seed, group):
    random, factors = np.random.default_rng(seed), [1, 0.75, 0.5, 0.25]
    params = parameters(random)
    starts = [param.detach().numpy().copy() for param in params]
    gradients = [random.normal(size=(len(factors), *shape)) for shape in SHAPES]
    optimizer = MuonSGD([{"params": params, **group}], batch_size=BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / 4)
    for step in range(len(factors)):
        for param, summed in zip(params, gradients, strict=True):
            param.grad = torch.tensor(summed[step] / BATCH)
        optimizer.step()
        schedule.step()
    rates = 0.24, 0.24, 0.67, 0.053
    for param, start, summed, rate in zip(params, starts, gradients, rates, strict=True):
        expected = by_the_formulas(start, summed, factors, group.get("lr", rate))
        np.testing.assert_allclose(param.detach().numpy(), expected, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("by_schedule", [False, True])
def test_at_rate_zero_nothing_moves(by_schedule):
    params = parameters(np.random.default_rng(0))
    before = [param.detach().clone() for param in params]
    optimizer = MuonSGD([{"params": params, "lr": 0.1 if by_schedule else 0}], batch_size=BATCH)
    torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 0 if by_schedule else 1)
    for param in params:
        param.grad = torch.ones_like(param)
    optimizer.step()
    assert all(map(torch.equal, params, before))


def test_a_kernel_or_a_gradient_of_zeros_stays_finite():
    kernel = torch.zeros(4, 2, 3, 3, requires_grad=True)
    kernel.grad = torch.zeros_like(kernel)
    MuonSGD([kernel]).step()
    assert not kernel.any()


def test_bad_arguments_are_refused():
    bias = torch.ones(3, requires_grad=True)
    for name, value in ("head_lr", -1), ("momentum", 1.5), ("batch_size", 0):
        with pytest.raises(InputError, match=name):
            MuonSGD([bias], **{name: value})
    bias.grad = torch.ones(3)
    with pytest.raises(InputError, match="batch_size"):
        MuonSGD([bias]).step()
