import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from tfpath.stats.classification import score


@given(st.integers(0, 10_000), st.integers(3, 60))
def test_scores_equal_scikit_learns_with_ties(seed, count):
    rng = np.random.default_rng(seed)
    labels, weights = rng.permutation(count) % 3, rng.integers(1, 4, (count, 3))
    shares = weights / weights.sum(axis=1, keepdims=True)
    scores = score(labels, shares, "abc")
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(labels, shares, multi_class="ovr"))
    assert scores["f1"] == pytest.approx(
        metrics.f1_score(labels, shares.argmax(1), average="macro")
    )
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(labels, shares))


def test_a_class_that_is_absent_has_no_auc():
    scores = score(np.array([0, 1]), np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]]), "abc")
    assert scores["auc_per_class"] == {"a": 1, "b": 1, "c": None}
    assert scores["auc"] == 1


@given(st.integers(0, 10_000), st.integers(3, 60))
def test_kappas_equal_scikit_learns(seed, count):
    rng = np.random.default_rng(seed)
    labels, said = rng.permutation(count) % 3, rng.permutation(count) % 3
    scores = score(labels, np.eye(3)[said], "123")
    expected = metrics.cohen_kappa_score(labels, said, weights="quadratic")
    assert scores["weighted_kappa"] == pytest.approx(expected, abs=1e-9)
    expected = metrics.cohen_kappa_score(labels == 1, said == 1)
    assert scores["kappa_per_class"]["2"] == pytest.approx(expected, abs=1e-9)


def test_more_slides_of_the_same_patients_do_not_narrow_an_interval():
    rng, patients = np.random.default_rng(0), np.arange(40)
    labels, shares = patients % 3, rng.dirichlet(np.ones(3), 40)
    once, thrice = (
        score(labels[rows], shares[rows], "123", patients=rows)
        for rows in (patients, patients.repeat(3))
    )
    low, high = once["intervals"]["auc"]
    assert low < once["auc"] < high
    assert thrice["intervals"]["auc"] == pytest.approx([low, high])


def test_numbered_classes_keep_their_distances_when_one_is_missing():
    labels, said = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 2, 2, 2])
    scores = score(labels, np.eye(3)[said], "125")
    true, called = np.array([1, 2, 5])[[labels, said]]
    kappa = metrics.cohen_kappa_score(true, called, labels=range(1, 6), weights="quadratic")
    assert (scores["weighted_kappa"], scores["within_one"]) == pytest.approx((kappa, 5 / 6))
    expected = metrics.precision_recall_fscore_support(labels, said, average="macro")[:3]
    assert [scores[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)
