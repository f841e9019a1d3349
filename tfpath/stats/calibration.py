"""Making probabilities mean what they say, from patients that a model was not fitted on."""

import math

import numpy as np
from numpy.typing import NDArray

COVERAGE = 0.9
# With fewer, the coverage that one model really gets varies by more than five points.
MIN_PATIENTS = 40
LEAST_PROBABILITY = 1e-12
TEMPERATURES = np.geomspace(0.2, 20, 201)


def tempered(log_probabilities: NDArray, temperature: float) -> NDArray:
    shares = np.exp((log_probabilities - log_probabilities.max(-1, keepdims=True)) / temperature)
    return shares / shares.sum(-1, keepdims=True)


def fit_temperature(log_probabilities: NDArray, labels: NDArray) -> float:
    """Minimise cross-entropy. Platt's soft targets keep a faultless sample from certainty."""
    count, classes = log_probabilities.shape
    targets = (count * np.eye(classes)[labels] + 1) / (count + classes)
    losses = [
        -(targets * np.log(tempered(log_probabilities, temperature) + 1e-300)).sum()
        for temperature in TEMPERATURES
    ]
    return float(TEMPERATURES[np.argmin(losses)])


def conformal_floor(of_true_class: NDArray) -> float:
    """Return the probability that a new patient's true class reaches with `COVERAGE`.

    It takes one value per patient, and is 0, which admits every class, if they are too few.
    """
    if len(of_true_class) < MIN_PATIENTS:
        return 0.0
    rank = math.floor((len(of_true_class) + 1) * (1 - COVERAGE) + 1e-9)
    return float(np.sort(of_true_class)[rank - 1])


def plausible(probabilities: NDArray, floor: float) -> NDArray[np.bool_]:
    """Mark the classes that cannot be ruled out. The most probable one never is."""
    return probabilities >= np.minimum(floor, probabilities.max(axis=-1, keepdims=True))
