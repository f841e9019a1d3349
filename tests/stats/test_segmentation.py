import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpath.stats.segmentation import mean_scores, score_instances


def strip(text):
    return np.array([[0 if mark == "." else int(mark) for mark in text]])


def test_scores_worked_by_hand():
    # IoUs of 1 and 0.6; one nucleus is missed, and the second-ranked detection is false.
    truth, found = strip("1111.22222.33..."), strip("1111.222......33")
    scores = score_instances(truth, found, np.array([0.9, 0.5, 0.7]))
    assert scores["aji"] == pytest.approx((4 + 3) / (4 + 5 + 2 + 2))
    assert scores["pq"] == pytest.approx(1.6 / 3)
    assert scores["precision_0.5"] == scores["recall_0.5"] == pytest.approx(2 / 3)
    assert scores["f1_0.7"] == pytest.approx(1 / 3)
    assert scores["map"] == pytest.approx((3 * (1 + 2 / 3) / 3 + 7 / 3) / 10)
    assert scores["mean_accuracy"] == pytest.approx((3 * 2 / 4 + 7 / 5) / 10)


def test_a_merged_pair_is_chosen_twice_by_aji_but_matched_once():
    scores = score_instances(strip("1122"), strip("1111"), np.ones(1))
    assert (scores["aji"], scores["recall_0.5"], scores["precision_0.5"]) == (0.5, 0.5, 1)


def test_an_empty_image_defines_no_score():
    empty = score_instances(strip("...."), strip("...."), np.zeros(0))
    assert set(mean_scores([empty]).values()) == {None}
    missed = score_instances(strip("11.."), strip("...."), np.zeros(0))
    assert mean_scores([empty, missed])["aji"] == 0


@given(st.integers(0, 10_000))
def test_aji_equals_its_definition_and_a_perfect_answer_scores_one(seed):
    rng = np.random.default_rng(seed)
    truth, found = (np.sort(rng.integers(0, 8, (1, 997))) * (rng.random(997) < 0.8) for _ in "ab")
    shared, unions, unused = 0, 0, set(range(1, 8))
    for label in range(1, 8):
        pairs = {j: (truth == label, found == j) for j in range(1, 8)}
        areas = {j: ((a & b).sum(), (a | b).sum()) for j, (a, b) in pairs.items()}
        best = max(areas, key=lambda j: areas[j][0] / areas[j][1])
        shared, unions, unused = shared + areas[best][0], unions + areas[best][1], unused - {best}
    expected = shared / (unions + np.isin(found, list(unused)).sum())
    assert score_instances(truth, found, rng.random(7))["aji"] == pytest.approx(expected)
    assert set(score_instances(truth, (8 - truth) % 8, rng.random(7)).values()) == {1}
