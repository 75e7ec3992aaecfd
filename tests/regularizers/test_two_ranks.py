"""Every method on two real ranks over Gloo, in one launch: this file is also the ranks' script."""

import os
import socket
import subprocess
import sys

import torch

from lit_alt.regularizers import FixMatch
from tests.helpers import ROOT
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


def be_rank(rank):
    os.environ["LOCAL_RANK"] = str(rank)
    torch.save(train_all(devices=2), f"rank{rank}.pt")


def test_two_ranks_train_the_same_weights_as_one():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "MASTER_PORT": str(port)}
    subprocess.run([sys.executable, __file__], env=environment, check=True, timeout=300)
    alone = train_all(devices=1)
    for rank in 0, 1:
        torch.testing.assert_close(torch.load(f"rank{rank}.pt"), alone, rtol=0, atol=1e-10)


if __name__ == "__main__":
    # Forking before any work saves a second round of imports.
    torch.multiprocessing.start_processes(be_rank, nprocs=2, start_method="fork")
