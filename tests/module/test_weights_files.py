"""Files of weights as other people's scripts save them. All but the heads must match."""

import argparse
import os
from collections import OrderedDict, defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.fabric.utilities import AttributeDict
from omegaconf import OmegaConf
from torch import nn

from lit_alt.errors import InputError
from lit_alt.module.starting_weights import load_starting_weights


def net(channels=3, stages=2, **heads):
    """Two convolutional stages, and the given heads. By default that is `fc`, for three classes."""
    layers = {"stem": nn.Conv2d(channels, 4, 1)}
    for stage in range(1, stages + 1):
        layers[f"layer{stage}"] = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4))
    return nn.Sequential(OrderedDict(layers | (heads or {"fc": nn.Linear(4, 3)})))


def mlp(hidden=4, outputs=3):
    return nn.Sequential(nn.Linear(4, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


def without(weights, start):
    return {key: value for key, value in weights.items() if not key.startswith(start)}


def load(network, saved, name=""):
    """The layers that start afresh."""
    torch.save(saved, "weights.pt")
    fresh = load_starting_weights(network, f"weights.pt{name}")["new_head"]
    return sorted({key.rpartition(".")[0] for key in fresh})


def assert_same(network, source):
    torch.testing.assert_close(network.state_dict(), source.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("own", "given", "fresh", "left_out"),
    [
        ({}, {"fc": nn.Identity()}, ["fc"], ""),
        ({}, {"fc": mlp(8, 128)}, ["fc"], "fc.0.weight"),
        ({}, {"classifier": nn.Linear(4, 3)}, ["fc"], "classifier.weight"),
        ({}, {"fc": nn.Linear(4, 3), "fc2": nn.Linear(3, 9)}, ["fc"], "fc2.weight"),
        ({}, {"fc": nn.Linear(4, 3), "aux": net(stages=0)}, [], "aux.stem.weight"),
        ({}, {"projector": mlp(), "predictor": mlp()}, ["fc"], "projector.0.weight"),
        ({"fc": mlp()}, {"fc": nn.Linear(4, 9)}, ["fc.0", "fc.2"], "fc.weight"),
        ({"fc": mlp()}, {"fc": mlp(4, 9)}, ["fc.2"], ""),
        ({"fc": mlp()}, {"fc": mlp(8, 3)}, ["fc.0", "fc.2"], ""),
        ({"fc1": nn.Linear(4, 8), "fc2": nn.Linear(8, 3)}, {"x": nn.ReLU()}, ["fc1", "fc2"], ""),
        ({"a": mlp(), "b": mlp()}, {"a": mlp(4, 9), "b": mlp(4, 9)}, ["a.2", "b.2"], ""),
        ({"fc": nn.Conv2d(4, 3, 1)}, {"fc": nn.Conv2d(4, 9, 1)}, ["fc"], ""),
        ({"fc": nn.LazyLinear(3)}, {"fc": nn.Linear(4, 9)}, ["fc"], ""),
        ({"fc": nn.LazyLinear(3)}, {"fc": nn.Linear(4, 3)}, [], ""),
    ],
)
def test_heads_may_differ_and_are_named(caplog, own, given, fresh, left_out):
    source, network = net(**given), net(**own)
    assert load(network, source.state_dict()) == fresh
    for key, value in without(network.state_dict(), tuple(fresh)).items():
        assert torch.equal(value, source.state_dict()[key])
    assert (f"Left out are {left_out}" in caplog.text) == bool(left_out)
    assert ("start afresh" in caplog.text) == bool(fresh)


def test_a_head_may_be_defined_before_the_body():
    def head_first(classes):
        return nn.ModuleDict({"fc": nn.Linear(4, classes), "body": net(x=nn.ReLU())})

    assert load(head_first(3), head_first(9).state_dict()) == ["fc"]


@pytest.mark.parametrize(
    ("network", "saved", "complaint"),
    [
        (net(), net(stages=3).state_dict(), "not in the network: layer3.0.weight"),
        (net(), net(stages=1).state_dict(), "missing: layer2.0.weight"),
        (net(), net().state_dict() | {"layer2.2.weight": torch.ones(4, 4)}, "layer2.2.weight"),
        (net(), net().state_dict() | {"tokens": torch.ones(4, 4)}, "not in the network: tokens"),
        (net(), without(net().state_dict(), "fc.bias"), "missing: fc.bias"),
        (net(fc=mlp()), without(net(fc=mlp()).state_dict(), "fc.0"), "missing: fc.0.weight"),
        (net(), net(fc=nn.Linear(16, 3)).state_dict(), "data.resize"),
        (net(), mlp().state_dict(), "missing: stem.weight"),
    ],
)
def test_anything_else_must_match(network, saved, complaint):
    with pytest.raises(InputError, match=complaint):
        load(network, saved)


def test_a_wrapper_inside_a_key_is_dropped():
    source, network = net(), net()
    load(
        network, {k.replace("layer1.", "layer1.module."): v for k, v in source.state_dict().items()}
    )
    assert_same(network, source)


@pytest.mark.parametrize(("given", "own"), [(3, 1), (1, 3)])
def test_a_grey_image_keeps_its_output_across_channel_counts(given, own):
    source, network, grey = net(given), net(own), torch.rand(2, 1, 4, 4)
    load(network, source.state_dict())
    expected = source.stem(grey.expand(-1, given, -1, -1))
    torch.testing.assert_close(network.stem(grey.expand(-1, own, -1, -1)), expected)


@pytest.mark.parametrize(
    ("save", "names"),
    [
        (lambda a, b: {"state_dict": a, "state_dict_ema": b}, ("state_dict", "state_dict_ema")),
        (lambda a, b: {"model": a, "swa": prefixed("module.", b)}, ("model", "swa")),
        (lambda a, b: {"x": prefixed("q.", a) | prefixed("k.", b)}, ("x.q", "x.k")),
        (lambda a, b: a | prefixed("ema.", b), ("", "ema")),
    ],
)
def test_of_several_sets_one_must_be_chosen(save, names):
    sources, network = (net(), net()), net()
    saved = save(*(source.state_dict() for source in sources))
    with pytest.raises(InputError, match="several sets") as refusal:
        load(network, saved)
    for name, source in zip(names, sources, strict=True):
        assert f"weights.pt#{name}" in str(refusal.value)
        load(network, saved, f"#{name}")
        assert_same(network, source)
    with pytest.raises(InputError, match="under 'best'"):
        load(network, saved, "#best")


def test_averaged_weights_without_keys_are_noticed_and_a_copy_is_no_other_set():
    source, network = net(), net()
    saved = {"model": source.state_dict(), "ema": {"shadow_params": list(net().parameters())}}
    with pytest.raises(InputError, match=r"ema\.shadow_params"):
        load(network, saved)
    optimizer = {"state": {0: {"exp_avg": torch.ones(4, 4)}}}
    load(network, {"last": source.state_dict(), "best": source.state_dict(), "adam": optimizer})
    assert_same(network, source)


class Touches:
    def __reduce__(self):
        return open, ("ran", "w")


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    "beside",
    [
        OmegaConf.create({"rate": 0.1, "sizes": [1, 2]}),
        argparse.Namespace(out=Path("runs")),
        [np.float64(0.9), np.arange(3)],
        AttributeDict(rate=0.1),
        defaultdict(list, loss=[1.0]),
        Touches(),
    ],
)
def test_objects_beside_the_weights_are_passed_over_and_never_run(beside):
    source, network = net(), net()
    load(network, {"state_dict": source.state_dict(), "other": beside})
    assert_same(network, source)
    assert not Path("ran").exists()


def test_what_cannot_be_passed_over_is_named():
    with pytest.raises(InputError, match=r"never run: \w+\.mkdir"):
        load(net(), {"state_dict": net().state_dict(), "other": MakesAFolder()})
    assert not Path("ran").exists()
    with pytest.raises(InputError, match="holds no state dict"):
        load(net(), net())


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda tensor: tensor.to("meta"), "meta"),
        (lambda tensor: tensor.to_sparse(), "sparse"),
        (lambda tensor: tensor * float("nan"), "NaN"),
        (lambda tensor: tensor / 0, "infinity"),
        (lambda tensor: tensor.to(torch.int8), "torch.int8"),
    ],
)
def test_odd_tensors_are_refused(spoil, complaint):
    weights = net().state_dict()
    with pytest.raises(InputError, match=rf"fc\.weight .*{complaint}"):
        load(net(), weights | {"fc.weight": spoil(weights["fc.weight"])})


def test_timm_rescales_the_positions_of_its_own_networks():
    timm = pytest.importorskip("timm")
    source, network = (timm.create_model("test_vit", img_size=size) for size in (64, 32))
    source.pos_embed.data[:, 1:] = 0.25
    assert load(network, source.state_dict()) == []
    torch.testing.assert_close(network.pos_embed[:, 1:], torch.full((1, 4, 64), 0.25))
    assert torch.equal(network.blocks[0].attn.qkv.weight, source.blocks[0].attn.qkv.weight)
    with pytest.raises(InputError, match=r"missing: blocks\.6"):
        load(timm.create_model("test_vit", img_size=32, depth=7), source.state_dict())
