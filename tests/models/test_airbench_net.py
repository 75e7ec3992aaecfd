import pytest
import torch
from torch.nn.functional import avg_pool2d, conv2d

from lit_alt.errors import InputError
from lit_alt.models import AirbenchNet, cifar_resnet18


@pytest.mark.parametrize("channels", [1, 3])
def test_the_stem_whitens_patches_up_to_its_epsilon(channels):
    images = avg_pool2d(torch.randn(130, channels, 20, 24, dtype=torch.float64), 3, stride=1) + 0.3
    network = AirbenchNet(10, (4, 4, 4), channels).double()
    network.initialize_from(images)
    kernels, negatives = network.stem.weight.chunk(2)
    assert torch.equal(negatives, -kernels)

    patches = images.unfold(2, 2, 1).unfold(3, 2, 1).permute(1, 4, 5, 0, 2, 3)
    variances = torch.linalg.eigvalsh(patches.reshape(4 * channels, -1).cov(correction=0))
    whitened = conv2d(images, kernels).transpose(0, 1).flatten(1).cov(correction=0)
    torch.testing.assert_close(whitened, torch.diag(variances / (variances + 5e-4)))


def test_it_has_airbenchs_size_and_start():
    network = AirbenchNet(10)
    kernels = 9 * (24 * 64 + 64 * 64 + 64 * 256 + 3 * 256 * 256)
    trained = sum(param.numel() for param in network.parameters() if param.requires_grad)
    assert trained == 24 + kernels + 2 * (64 + 256 + 256) + 2560
    assert network.head.weight.std().item() == pytest.approx(1)
    maps = torch.randn(2, 24, 5, 5)
    outputs = network.stages[0].conv1(maps)
    torch.testing.assert_close(outputs[:, :24], maps)
    assert outputs[:, 24:].std() > 0.1


@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 17, 50), (4, 64, 64)])
def test_the_logits_are_the_heads_output_for_any_shape(shape):
    network, seen = AirbenchNet(7, (4, 6, 5), shape[0]), []
    network.head.register_forward_hook(lambda _, inputs, output: seen.append(output))
    logits = network(torch.randn(2, *shape))
    assert logits.shape == (2, 7)
    assert logits is seen[0]


def test_small_images_and_bad_widths_are_refused():
    with pytest.raises(InputError, match=r"data\.resize 16"):
        AirbenchNet(10, (4, 4, 4))(torch.zeros(2, 3, 15, 32))
    for widths in (4, 4), (4, 0, 4):
        with pytest.raises(InputError, match="three numbers"):
            AirbenchNet(10, widths)


def test_the_cifar_resnet_has_the_usual_size_and_keeps_its_first_maps_whole():
    network, shapes = cifar_resnet18(10), []
    network.layer1.register_forward_hook(lambda _, inputs, output: shapes.append(output.shape))
    assert network(torch.randn(2, 3, 32, 32)).shape == (2, 10)
    assert shapes == [(2, 64, 32, 32)]
    assert sum(param.numel() for param in network.parameters()) == 11_173_962
