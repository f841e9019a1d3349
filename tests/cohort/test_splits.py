import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfpath import TableError
from tfpath.cohort.labels import SlideLabel
from tfpath.cohort.splits import plan_trials, split_by_patient


def cohort(patients_per_class, slides_each=1, split=lambda patient: None):
    return {
        f"{label}-{patient}-{slide}": SlideLabel(f"{label}-{patient}", str(label), split(patient))
        for label, patients in enumerate(patients_per_class)
        for patient in range(patients)
        for slide in range(slides_each)
    }


@given(st.lists(st.integers(3, 30), min_size=2, max_size=4), st.integers(1, 3), st.integers(0, 99))
def test_no_patient_is_in_two_sets_and_every_set_has_every_class(counts, slides_each, seed):
    slides = cohort(counts, slides_each)
    split = split_by_patient(slides, seed)
    assert len({(row.patient, split[name]) for name, row in slides.items()}) == sum(counts)
    assert len({(row.label, split[name]) for name, row in slides.items()}) == 3 * len(counts)
    assert split_by_patient(dict(reversed(slides.items())), seed) == split


def test_a_split_column_is_honoured_and_validation_comes_from_train():
    slides = cohort([10, 10], split=lambda patient: "test" if patient < 3 else "train")
    split = split_by_patient(slides, 0)
    pairs = {(row.split, split[name]) for name, row in slides.items()}
    assert pairs == {("test", "test"), ("train", "train"), ("train", "val")}


def test_a_patient_in_two_sets_is_refused():
    slides = cohort([5, 5], split=lambda _: "train") | {"x": SlideLabel("0-0", "0", "test")}
    with pytest.raises(TableError, match="two sets: 0-0"):
        split_by_patient(slides, 0)


def test_a_small_class_is_refused_with_the_counts():
    with pytest.raises(TableError, match="9 of class 0, 2 of class 1"):
        split_by_patient(cohort([9, 2]), 0)


@given(st.lists(st.integers(10, 30), min_size=2, max_size=3), st.integers(2, 5), st.integers(1, 5))
def test_folds_test_each_patient_once_and_no_member_has_seen_them(counts, folds, members):
    slides = cohort(counts, slides_each=2)
    *crossed, final = plan_trials(slides, members=members, folds=folds, seed=0)
    assert sorted(name for trial in crossed for name in trial.test) == sorted(slides)
    assert (len(crossed), final.test) == (folds, [])
    for trial in (*crossed, final):
        assert len(trial.rounds) == members
        for parts in ((*of, trial.test) for of in trial.rounds):
            assert sum(len({slides[name].patient for name in of}) for of in parts) == sum(counts)


def test_stated_test_patients_stay_out_of_every_fold():
    slides = cohort([15, 15], split=lambda patient: "test" if patient < 3 else "train")
    *crossed, final = plan_trials(slides, members=2, folds=3, seed=0)
    assert set(final.test) == {name for name, row in slides.items() if row.split == "test"}
    for trial in crossed:
        assert set(final.test).isdisjoint([*trial.test, *trial.rounds[0].train])


@given(st.integers(0, 9999))
def test_patients_may_have_slides_of_every_class(seed):
    labels = np.random.default_rng(seed).choice(5, (30, 10), p=[0.1, 0.2, 0.4, 0.2, 0.1])
    slides = {str(at): SlideLabel(str(at[0]), str(of)) for at, of in np.ndenumerate(labels)}
    split = split_by_patient(slides, seed)
    assert len({(row.patient, split[name]) for name, row in slides.items()}) == 30
    assert set(split.values()) == {"train", "val", "test"}
