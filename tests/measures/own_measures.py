"""Measures and data of the kinds that a user might write."""

import random
from dataclasses import replace
from functools import cached_property

import torch

from lit_alt.data import Digits
from lit_alt.measures import Measure, Samples


class WeightNorm(Measure):
    def __init__(self, power: float = 2.0):
        self.power = power

    def __call__(self, network, samples: Samples) -> dict[str, float]:
        return {"weight_norm": sum(p.abs().pow(self.power).sum() for p in network.parameters())}


class Vandal(Measure):
    def __call__(self, network, samples):
        with torch.enable_grad():
            network.train()(samples.images).sum().backward()
        for tensor in *network.parameters(), samples.images, samples.labels, samples.unlabelled:
            tensor.zero_()
        return {"drawn": torch.rand(1).item() + random.random(), "nothing": float("nan")}


class Faulty(Measure):
    def __call__(self, network, samples):
        return 1.5


class ShuffledDigits(Digits):
    """Digits whose held-out labels are shuffled once the splits have been drawn, if `shuffles`."""

    shuffles = False

    @cached_property
    def splits(self):
        splits = super().splits
        if not self.shuffles:
            return splits
        return replace(splits, val=replace(splits.val, labels=splits.val.labels.roll(1)))
