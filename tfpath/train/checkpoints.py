"""A model's weights after each epoch, so that an interrupted run can go on."""

import json
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from tfpath.files import atomic_file, write_text

type History = list[dict[str, float]]


def reseed(model: keras.Model, seed: int, epoch: int) -> None:
    """Weights files do not hold the state of dropout and sampling, so each epoch sets its own."""
    rng, weights = np.random.default_rng([seed, epoch]), set(map(id, model.weights))
    for variable in model.variables:
        if id(variable) not in weights:
            variable.assign([rng.integers(2**31), 0])


class Checkpoints:
    """The weights of the last epoch and of the one to keep. The history is written after them."""

    def __init__(self, folder: Path, choose: Callable[[History], int]) -> None:
        self._folder, self._choose = folder, choose
        self._history_path = folder / "history.json"
        exists = self._history_path.exists()
        self.history: History = json.loads(self._history_path.read_bytes()) if exists else []

    @property
    def kept_epoch(self) -> int:
        return self._choose(self.history) if self.history else 0

    def weights(self, epoch: int) -> Path:
        return self._folder / f"{epoch}.weights.h5"

    def add(self, model: keras.Model, scores: dict[str, float]) -> None:
        self.history.append(scores)
        with atomic_file(self.weights(len(self.history))) as temporary:
            model.save_weights(temporary)
        write_text(self._history_path, json.dumps(self.history))
        for epoch in set(range(1, len(self.history))) - {self.kept_epoch}:
            self.weights(epoch).unlink(missing_ok=True)
