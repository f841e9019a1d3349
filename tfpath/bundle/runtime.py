"""Running a `.tflite` network with LiteRT."""

import functools
import queue
import threading
from contextlib import nullcontext
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, SignatureRunner
from numpy.typing import NDArray

from tfpath.parallel import worker_count

SIGNATURE = "serving_default"
LARGE_MODEL_BYTES = 200 << 20


class LiteModel:
    """A network that any number of threads may call at once.

    Each caller gets a single-threaded interpreter of its own. One interpreter per core is faster
    than one interpreter with a thread per core, as no core waits for another between layers. But
    each keeps a copy of the weights, so callers of a large network take turns with one.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._idle: queue.SimpleQueue[SignatureRunner] = queue.SimpleQueue()
        is_large = path.stat().st_size > LARGE_MODEL_BYTES
        self._turn = threading.Lock() if is_large else nullcontext()
        self._threads = worker_count(None) if is_large else 1

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return type(self), (self.path,)

    @functools.cached_property
    def _content(self) -> bytes:
        return self.path.read_bytes()

    def __call__(self, **inputs: NDArray) -> dict[str, NDArray]:
        """Run the network. Inputs and outputs go by the names in its signature."""
        with self._turn:
            try:
                runner = self._idle.get_nowait()
            except queue.Empty:
                interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
                runner = interpreter.get_signature_runner(SIGNATURE)
            outputs = runner(**inputs)
            self._idle.put(runner)
        return outputs
