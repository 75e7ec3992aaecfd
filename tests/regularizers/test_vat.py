import copy

import pytest
import torch
from torch import nn
from torch.nn import functional

from lit_alt.data import CIFAR10, Digits
from lit_alt.models import WideResNet
from lit_alt.regularizers import VAT, Batch, Step
from lit_alt.regularizers.vat import adversarial_direction


def briefly_trained(images, labels, dropout=0.0):
    torch.manual_seed(0)
    network = WideResNet(16, 1, 10, dropout=dropout, in_channels=images.shape[1])
    optimizer = torch.optim.SGD(network.parameters(), lr=0.05, momentum=0.9)
    for rows in torch.arange(len(images)).split(32):
        optimizer.zero_grad()
        functional.cross_entropy(network(images[rows]), labels[rows]).backward()
        optimizer.step()
    return network


@pytest.fixture(scope="module")
def digits():
    images, labels = Digits().splits.train.batch(torch.arange(960))
    return Digits.preprocessing.normalize(images, torch.float32), labels


def reference_direction(network, images, start):
    """The published procedure, xi = 1e-6, in float64. Each pass starts from one dropout seed."""
    network, images = copy.deepcopy(network).double(), images.double()
    probe = (1e-6 * functional.normalize(start.double().flatten(1))).view(images.shape)
    probe.requires_grad_()
    torch.manual_seed(7)
    clean = network(images).softmax(dim=1).detach()
    torch.manual_seed(7)
    perturbed = network(images + probe).softmax(dim=1)
    (clean * (clean / perturbed).log()).sum().backward()
    return probe.grad.cpu()


def applied_perturbation(network, images, labels, autocast, **arguments):
    """What VAT adds to the images in its last pass, and the noise that it started from."""
    inputs, device = [], images.device
    hook = network.register_forward_pre_hook(lambda _, given: inputs.append(given[0].detach()))
    step = Step(0.0, torch.Generator().manual_seed(3), lambda images: images)
    start = step._replace(generator=torch.Generator().manual_seed(3)).randn_like(images)
    torch.manual_seed(7)
    with torch.autocast(device.type, torch.bfloat16, enabled=autocast):
        VAT(**arguments)(network, Batch(images, labels), step)
    hook.remove()
    return (inputs[-1] - images).cpu(), start


def cosines(first, second):
    return functional.cosine_similarity(first.flatten(1).double(), second.flatten(1), eps=1e-300)


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    ("device", "dropout"),
    [("cpu", 0), ("cpu", 0.3), pytest.param("cuda", 0, marks=pytest.mark.gpu)],
)
def test_direction_agrees_with_float64(digits, autocast, device, dropout):
    network = briefly_trained(*digits, dropout).to(device)
    images, labels = (tensor[:32].to(device) for tensor in digits)
    perturbation, start = applied_perturbation(network, images, labels, autocast, radius=1.5)
    assert cosines(perturbation, reference_direction(network, images, start)).mean() > 0.95
    torch.testing.assert_close(perturbation.flatten(1).norm(dim=1), torch.full((32,), 1.5))


@pytest.mark.parametrize("autocast", [False, True])
def test_direction_agrees_with_float64_on_cifar(shared, autocast):
    data = CIFAR10(shared / "data" / "cifar10-subset")
    images, labels = data.splits.train.batch(torch.arange(640))
    images = data.applied_preprocessing.normalize(images, torch.float32)
    network, images, labels = briefly_trained(images, labels), images[:16], labels[:16]
    perturbation, start = applied_perturbation(network, images, labels, autocast)
    assert cosines(perturbation, reference_direction(network, images, start)).min() > 0.95


@pytest.mark.parametrize("confidence", [0.0, 20.0])
def test_direction_is_the_fisher_matrix_times_the_start(confidence):
    linear = nn.Linear(12, 4)
    linear.bias.data[0] = confidence
    images, start = torch.randn(5, 3, 2, 2), torch.randn(5, 3, 2, 2)
    direction = adversarial_direction(nn.Sequential(nn.Flatten(), linear), images, start, 1e-2)

    weight = linear.weight.detach().double()
    p = linear(images.flatten(1)).detach().double().softmax(dim=1)
    fisher = weight.T @ (p.diag_embed() - p[:, :, None] * p[:, None]) @ weight
    assert cosines(direction, fisher @ start.double().view(5, 12, 1)).min() > 0.9999


def test_only_the_clean_pass_updates_batch_norm():
    network, images = WideResNet(10, 1, 10), torch.randn(8, 3, 8, 8)
    once = copy.deepcopy(network)
    once(images)
    losses = VAT()(network, Batch(images, torch.arange(8)), Step(0, torch.Generator(), lambda x: x))
    assert all(parameter.grad is None for parameter in network.parameters())
    losses.total.backward()
    torch.testing.assert_close(network.state_dict(), once.state_dict(), rtol=0, atol=0)
    assert network.norm.track_running_stats


def test_loss_and_gradient_match_the_formula():
    network = nn.Sequential(nn.Flatten(), nn.Linear(12, 4)).double()
    images, labels = torch.randn(5, 3, 2, 2).double(), torch.randint(4, (5,))
    settings = {"radius": 0.8, "weight": 0.3, "entropy_weight": 0.6}
    perturbation, _ = applied_perturbation(network, images, labels, False, **settings)
    step = Step(0.0, torch.Generator().manual_seed(3), lambda images: images)
    total = VAT(**settings)(network, Batch(images, labels), step).total

    p, q = network(images).softmax(dim=1), network(images + perturbation).softmax(dim=1)
    divergence = (p.detach() * (p.detach() / q).log()).sum(dim=1).mean()
    entropy = -(p * p.log()).sum(dim=1).mean()
    expected = -p[range(5), labels].log().mean() + 0.3 * divergence + 0.6 * entropy
    torch.testing.assert_close(total, expected)
    gradients = (torch.autograd.grad(loss, network[1].weight) for loss in (total, expected))
    torch.testing.assert_close(*gradients)


def test_a_constant_network_gets_no_perturbation():
    network, images = nn.Sequential(nn.Flatten(), nn.Linear(12, 4)), torch.randn(5, 3, 2, 2)
    nn.init.zeros_(network[1].weight)
    assert not adversarial_direction(network, images, images, 1e-2).any()


def test_the_probe_runs_without_tensor_float_32():
    network, seen = nn.Sequential(nn.Flatten(), nn.Linear(12, 4)), []
    cudnn = torch.backends.cudnn

    def is_exact():
        return (
            cudnn.conv.fp32_precision == "ieee" if hasattr(cudnn, "conv") else not cudnn.allow_tf32
        )

    network.register_forward_hook(lambda *_: seen.append(is_exact()))
    adversarial_direction(network, torch.randn(5, 3, 2, 2), torch.randn(5, 3, 2, 2), 1e-2)
    assert seen == [True, True]
    assert torch.backends.cudnn.allow_tf32


def test_half_precision_images_are_refused():
    images = torch.randn(2, 3, 2, 2).bfloat16()
    with pytest.raises(ValueError, match="bf16-mixed"):
        adversarial_direction(nn.Identity(), images, images, 1e-2)
