"""What SAM's two passes share."""

import torch
from torch import nn

from lit_alt.optimizers import SAM


def test_both_passes_of_a_step_draw_one_mask_and_the_next_step_another():
    weight, masks = torch.ones(200, requires_grad=True), []

    def closure():
        masks.append(nn.functional.dropout(torch.ones(200)))
        (weight * masks[-1]).square().sum().backward()

    optimizer = SAM([weight], lr=0.01)
    for _ in range(2):
        optimizer.step(closure)
    assert masks[0].equal(masks[1])
    assert masks[2].equal(masks[3])
    assert not masks[1].equal(masks[2])


def test_both_passes_find_the_same_buffers_at_the_same_addresses_and_the_first_updates_them():
    network, images, found = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2)), torch.rand(5, 3), []
    expected = 0.1 * network[0](images).mean(dim=0)

    def closure():
        found.append([(buffer.data_ptr(), buffer.tolist()) for buffer in network.buffers()])
        network(images)[0].square().sum().backward()

    optimizer = SAM(network.parameters(), lr=0.1, radius=1)
    optimizer.module = network
    optimizer.step(closure)
    assert found[0] == found[1]
    torch.testing.assert_close(network[1].running_mean, expected)
    assert network[1].num_batches_tracked == 1
