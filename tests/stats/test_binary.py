import numpy as np
import pytest

from tfpath.stats.binary import binary_scores


def test_the_papers_best_ensemble():
    scores = binary_scores(np.arange(42) < 24, np.repeat([0.9, 0.1, 0.1, 0.9], [20, 4, 13, 5]))
    percents = {"accuracy": 78.57, "sensitivity": 83.33, "specificity": 72.22, "prevalence": 57.14}
    percents |= {"fnr": 16.67, "fpr": 27.78, "ppv": 80, "npv": 76.47, "fdr": 20, "for": 23.53}
    assert {name: round(100 * scores[name], 2) for name in percents} == percents
    ratios = {"lr_positive": 3, "lr_negative": 0.23, "dor": 13, "f1": 0.82, "auc": 0.78}
    assert {name: round(scores[name], 2) for name in ratios} == ratios
    assert all(low < scores[name] < high for name, (low, high) in scores["intervals"].items())


def test_dividing_by_zero():
    perfect = binary_scores(np.array([True, False]), np.array([0.5, 0.4]))
    assert (perfect["lr_positive"], perfect["lr_negative"], perfect["dor"]) == ("inf", 0, "inf")
    silent = binary_scores(np.array([True, False]), np.zeros(2))
    assert (silent["ppv"], silent["auc"]) == (None, pytest.approx(0.5))
