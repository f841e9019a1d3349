import numpy as np
import pytest

from tfpath.stats import calibration


def honest(count, seed):
    """Probabilities, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.ones(3), count)
    return shares, rng.multinomial(1, shares).argmax(axis=1)


@pytest.mark.parametrize("overconfidence", [0.5, 1, 3])
def test_the_temperature_undoes_overconfidence(overconfidence):
    shares, labels = honest(5000, seed=0)
    found = calibration.fit_temperature(overconfidence * np.log(shares), labels)
    assert found == pytest.approx(overconfidence, rel=0.1)


@pytest.mark.parametrize("patients", [calibration.MIN_PATIENTS, 300])
def test_plausible_sets_hold_nine_in_ten_new_patients(patients):
    fresh, truth = honest(2000, seed=1000)
    coverages = []
    for seed in range(200):
        shares, labels = honest(patients, seed)
        floor = calibration.conformal_floor(shares[np.arange(patients), labels])
        coverages.append(calibration.plausible(fresh, floor)[np.arange(2000), truth].mean())
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.02)


def test_too_few_patients_rule_nothing_out():
    floor = calibration.conformal_floor(np.full(calibration.MIN_PATIENTS - 1, 0.99))
    assert calibration.plausible(np.array([1.0, 0, 0]), floor).all()
