"""A library call and the program that makes it do not change each other."""

from contextlib import contextmanager

import pytest
import torch

from lit_alt.training.process import contained
from tests.helpers import assert_same_run, fit

ONE_STEP = "--trainer.max_steps=1", "--bounds.every_n_epochs=0"


@contextmanager
def other_number_types():
    torch.set_default_dtype(torch.float64)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu"):
            yield
    finally:
        torch.set_default_dtype(torch.float32)
        torch.set_float32_matmul_precision("highest")


def number_types():
    precision = torch.get_float32_matmul_precision()
    return torch.get_default_dtype(), precision, torch.is_autocast_enabled("cpu")


def test_a_run_has_its_own_number_types():
    with other_number_types():
        fit("other", *ONE_STEP)
    assert_same_run("other", fit("plain", *ONE_STEP))


def test_the_callers_number_types_come_back_after_an_error():
    with other_number_types():
        with contained():
            assert number_types() == (torch.float32, "highest", False)
        with pytest.raises(ZeroDivisionError), contained():
            raise ZeroDivisionError
        assert number_types() == (torch.float64, "medium", True)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs PyTorch 2.9")
def test_the_newer_switch_for_tf32_is_set_aside_too():
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        with contained():
            assert matmul.fp32_precision == "ieee"
        assert matmul.fp32_precision == "tf32"
    finally:
        matmul.fp32_precision = before
