"""Telling when a bag is unlike those that a model was trained on."""

from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

AXES = 16
FOLDS = 10
USUAL_QUANTILE = 0.99
# A sample's last percentile is rough, and a false alarm costs a pathologist's time.
MARGIN = 1.2
FLOOR = 1e-12


@keras.saving.register_keras_serializable("tfpath")
class BagNovelty(keras.layers.Layer):
    """Gives each bag a number that is over 1 if it is unlike the bags given to `adapt`.

    It is the larger of two distances, each over its usual limit: that of the bag's mean, in the
    principal axes of the known means, and that of its tiles' mean square.
    """

    def build(self, input_shape: tuple) -> None:
        width = input_shape[-1]
        shapes = {
            "centre": (width + 1,),
            "axes": (width, AXES),
            "precisions": (AXES + 2,),
        }
        self.centre, self.axes, self.precisions = (
            self.add_weight(shape, "zeros", trainable=False, autocast=False, name=name)
            for name, shape in shapes.items()
        )

    def call(self, bags: Any) -> Any:
        bags = ops.cast(bags, "float32")
        return ops.max(self._distances(ops.mean(bags, 1), ops.mean(ops.square(bags), 1)), axis=1)

    def adapt(self, means: NDArray, mean_squares: NDArray, patients: NDArray) -> None:
        """Learn from each bag's features' means and mean squares. Left-out bags set the limits."""
        if not self.built:
            self.build((None, None, means.shape[1]))
        folds = np.unique(patients, return_inverse=True)[1] % FOLDS
        distances = []
        for fold in np.unique(folds):
            self._fit(means[folds != fold], mean_squares[folds != fold], np.ones(2))
            distances.append(self._distances(means[folds == fold], mean_squares[folds == fold]))
        limits = np.quantile(np.concatenate(distances), USUAL_QUANTILE, axis=0, method="higher")
        self._fit(means, mean_squares, np.maximum(MARGIN * limits, 1))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape[:1]

    def _fit(self, means: NDArray, mean_squares: NDArray, limits: NDArray) -> None:
        sizes = np.log(mean_squares.mean(axis=1) + FLOOR)
        offsets = means - means.mean(axis=0)
        _, singular, directions = np.linalg.svd(offsets, full_matrices=False)
        variances = singular.astype(float) ** 2 / len(means)
        # Few bags give few axes that would hold for the next bag too.
        count = min(AXES, len(means) // 4, means.shape[1] // 2)
        rest = variances[count:].sum() / (means.shape[1] - count)
        axes, precisions = np.zeros(self.axes.shape), np.zeros(AXES + 2)
        axes[:, :count] = directions[:count].T
        precisions[:count] = 1 / (variances[:count] + FLOOR)
        precisions[-2:] = 1 / (rest + FLOOR), 1 / (sizes.var() + 1e-4)
        self.centre.assign(np.append(means.mean(axis=0), sizes.mean()))
        self.axes.assign(axes)
        self.precisions.assign(precisions / np.repeat(limits, [AXES + 1, 1]) ** 2)

    def _distances(self, means: Any, mean_squares: Any) -> Any:
        offsets = ops.subtract(means, self.centre[:-1])
        along = ops.matmul(offsets, self.axes)
        rest = offsets - ops.matmul(along, ops.transpose(self.axes))
        of_mean = ops.sum(ops.square(along) * self.precisions[:AXES], axis=1)
        of_mean += ops.sum(ops.square(rest), axis=1) * self.precisions[-2]
        size = ops.log(ops.mean(mean_squares, axis=1) + FLOOR) - self.centre[-1]
        return ops.sqrt(ops.stack([of_mean, ops.square(size) * self.precisions[-1]], axis=1))
