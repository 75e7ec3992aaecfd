"""Every method on two real ranks over Gloo, in one launch."""

from functools import partial

import torch

from lit_alt.regularizers import FixMatch
from tests.forked import results_of_ranks
from tests.regularizers.methods import METHODS, RECIPE, train

# A last batch of one leaves a rank without an image, and one of three splits unevenly.
SIZES = [{"train_size": 33}, {"train_size": 35, "labelled_size": 20}, {"train_size": 33, **RECIPE}]


class UnsureFixMatch(FixMatch):
    def __init__(self):
        super().__init__(threshold=0.11)  # An untrained network passes this.


def train_all(devices):
    return {
        f"{method.__name__} {list(sizes)}": train(method, devices, **sizes)
        for method in [*METHODS, UnsureFixMatch]
        for sizes in SIZES
    }


def test_two_ranks_train_the_same_weights_as_one(tmp_path):
    alone = train_all(devices=1)
    for weights in results_of_ranks(partial(train_all, devices=2), 2, tmp_path):
        torch.testing.assert_close(weights, alone, rtol=0, atol=1e-10)
