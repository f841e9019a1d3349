"""The training loop of a multiple-instance model, kept inside one graph."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tfpath.data.bag_dataset import some_tiles
from tfpath.models.mil import Member
from tfpath.parallel import map_in_order
from tfpath.stats.calibration import LEAST_PROBABILITY
from tfpath.train.settings import GradeSettings

# Bags enter the graph in packs of about this size, as a small one takes less time than a call.
PACK_BYTES = 2 << 20

type State = list[NDArray]


class Stepper:
    """One traced model, through which members pass in turn by way of its `state`.

    Tracing takes as long as thousands of steps on small bags, and swapping weights no time.
    """

    def __init__(self, model: Member, settings: GradeSettings) -> None:
        self.model, self._settings = model, settings
        self._all_steps = tf.Variable(1.0)
        rate = settings.initial_learning_rate(model.feature_dim)
        schedule = keras.optimizers.schedules.CosineDecay(rate, self._all_steps)
        model.compile(keras.optimizers.AdamW(schedule, settings.weight_decay, epsilon=1e-8))
        model.optimizer.build(model.trainable_weights)
        self._variables = [*model.variables, *model.optimizer.variables]
        self._new_optimizer = self.state[len(model.variables) :]
        pack = [tf.TensorSpec((None, model.feature_dim)), tf.TensorSpec((None,), tf.int32)]
        labels = tf.TensorSpec((None, 1 + model.components), tf.int32)
        with _in_sequence():
            self._train = tf.function(self._train_pack).get_concrete_function(*pack, labels)
            self._predict = tf.function(self._predict_pack).get_concrete_function(*pack)

    @property
    def state(self) -> State:
        """The weights, the seeds of the random layers, and the optimiser's moments."""
        return [variable.numpy() for variable in self._variables]

    @state.setter
    def state(self, state: State) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.value.assign(value, read_value=False)

    def first_state(self, member: Member) -> State:
        return [variable.numpy() for variable in member.variables] + self._new_optimizer

    def train(
        self, bags: Sequence[NDArray], labels: NDArray, epochs: int, rng: np.random.Generator
    ) -> float:
        """Run one of `epochs`, a bag a step, and return its mean loss."""
        settings, order = self._settings, rng.permutation(len(bags))
        self._all_steps.assign(epochs * len(bags))
        labels = labels[order]
        drawn = (some_tiles(bags[index], settings.min_tile_share, rng) for index in order)
        self.model.reset_metrics()
        with _in_sequence():
            for rows, edges, span in _read_ahead(_packs(drawn)):
                loss = self._train(rows, edges, labels[span])
        return float(loss)

    def predict(self, bags: Sequence[NDArray]) -> NDArray:
        """Return a row per bag: its classes' log-probabilities, then each component's."""
        packs = _read_ahead(_packs(bags[index] for index in range(len(bags))))
        with _in_sequence():
            answers = [self._predict(rows, edges).numpy() for rows, edges, _ in packs]
        return np.log(np.array(list(itertools.chain(*answers))) + LEAST_PROBABILITY)

    def _train_pack(self, rows: Any, edges: Any, labels: Any) -> Any:
        loss = 0.0
        for at in tf.range(tf.shape(labels)[0]):
            bag = rows[edges[at] : edges[at + 1]][None]
            loss = self.model.train_step((bag, labels[at][None]))["loss"]
        return loss

    def _predict_pack(self, rows: Any, edges: Any) -> Any:
        def answer(at: Any) -> Any:
            outputs = self.model.explain(rows[edges[at] : edges[at + 1]][None])
            components = tf.reshape(outputs.get("components", []), [-1])
            return tf.concat([outputs["probabilities"][0], components], axis=0)

        return tf.map_fn(answer, tf.range(tf.shape(edges)[0] - 1), fn_output_signature=tf.float32)


@contextmanager
def _in_sequence() -> Iterator[None]:
    """On a CPU, run a graph's operations one after another. Each may still use every core.

    Handing a small bag's operations between threads takes longer than doing them. It must
    not reach a tf.data iterator, which then hangs.
    """
    is_plain = not (tf.config.list_logical_devices("GPU") or tf.distribute.has_strategy())
    with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR" if is_plain else ""):
        yield


def _packs(bags: Iterable[NDArray]) -> Iterator[tuple[Any, Any, slice]]:
    """Yield several bags' rows, the edges between the bags, and which bags they are."""
    source, done = iter(bags), 0
    for first in source:
        pack, size_bytes = [first], first.nbytes
        while size_bytes < PACK_BYTES and (bag := next(source, None)) is not None:
            pack.append(bag)
            size_bytes += bag.nbytes
        rows = np.concatenate(pack) if len(pack) > 1 else first
        edges = np.cumsum([0, *map(len, pack)], dtype=np.int32)
        yield tf.constant(rows), tf.constant(edges), slice(done, done + len(pack))
        done += len(pack)


def _read_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """Read from disk while the step before runs."""
    ahead = map_in_order(lambda _: next(items, None), itertools.count(), workers=1)
    while (item := next(ahead)) is not None:
        yield item
