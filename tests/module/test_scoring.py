import numpy as np
import pytest
import torch

from lit_alt.module.scoring import further_scores


@pytest.mark.parametrize(("classes", "scale"), [(2, 1), (5, 3), (6, 0), (12, 2), (12, 40)])
def test_the_scores_equal_their_definitions(classes, scale):
    logits = (scale * torch.randn(300, classes, dtype=torch.float64)).round()  # So some tie.
    labels = torch.randint(max(classes - 1, 2), (300,))
    places = (logits >= logits.gather(1, labels[:, None])).sum(dim=1).numpy()
    expected = {f"class_error/{y}": (places[labels == y] > 1).mean() for y in labels.tolist()}
    if classes > 5:
        expected["top5_error"] = (places > 5).mean()
    scores = further_scores(logits, labels)
    del scores["ece"]
    assert scores == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("scale", [1, 30])
def test_the_calibration_error_equals_its_definition(scale):
    logits = scale * torch.randn(500, 7, dtype=torch.float64)
    labels = torch.multinomial(logits.softmax(dim=1), 1)[:, 0]
    labels[:3] = 0
    confidence, guess = (column.numpy() for column in logits.softmax(dim=1).max(dim=1))
    bins = np.ceil(confidence * 15).astype(int)
    expected = np.abs(np.bincount(bins, (guess == labels.numpy()) - confidence)).sum() / 500
    assert further_scores(logits, labels)["ece"] == pytest.approx(expected, abs=1e-5)
