"""Running a `.tflite` network with LiteRT."""

import queue
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter, SignatureRunner
from numpy.typing import NDArray

SIGNATURE = "serving_default"


class LiteModel:
    """A network that any number of threads may call at once.

    Each caller gets a single-threaded interpreter of its own. One interpreter per core is faster
    than one interpreter with a thread per core, as no core waits for another between layers.
    """

    def __init__(self, path: Path) -> None:
        self._content = path.read_bytes()
        self._idle: queue.SimpleQueue[SignatureRunner] = queue.SimpleQueue()

    def __call__(self, **inputs: NDArray) -> dict[str, NDArray]:
        """Run the network. Inputs and outputs go by the names in its signature."""
        try:
            runner = self._idle.get_nowait()
        except queue.Empty:
            interpreter = Interpreter(model_content=self._content, num_threads=1)
            runner = interpreter.get_signature_runner(SIGNATURE)
        outputs = runner(**inputs)
        self._idle.put(runner)
        return outputs
