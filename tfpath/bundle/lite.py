"""Running a `.tflite` network with LiteRT."""

import ctypes
import queue
import threading
from contextlib import nullcontext
from pathlib import Path

from ai_edge_litert import interpreter as litert
from numpy.typing import NDArray

from tfpath.errors import UsageError
from tfpath.parallel import worker_count
from tfpath.progress import say

SIGNATURE = "serving_default"
LARGE_MODEL_BYTES = 200 << 20

type Outputs = dict[str, NDArray]


class LiteModel:
    """A network of one input, which any number of threads may call at once.

    Each caller gets a single-threaded interpreter of its own. One interpreter per core is faster
    than one interpreter with a thread per core, as no core waits for another between layers. But
    each keeps a copy of the weights, so callers of a large network take turns with one, as do
    those of a `delegate`, which stands for one device. `plain` runs LiteRT's own kernels.
    """

    def __init__(
        self,
        path: Path,
        threads: int | None = None,
        delegate: str | None = None,
        *,
        plain: bool = False,
    ) -> None:
        self._path, self._content, self._plain = path, path.read_bytes(), plain
        self.delegate = delegate
        self._idle: queue.SimpleQueue[litert.SignatureRunner] = queue.SimpleQueue()
        is_shared = delegate or len(self._content) > LARGE_MODEL_BYTES
        self._turn = threading.Lock() if is_shared else nullcontext()
        self._threads = worker_count(threads) if is_shared else 1

    def __call__(self, values: NDArray) -> Outputs:
        with self._turn:
            try:
                runner = self._idle.get_nowait()
            except queue.Empty:
                runner = self._new_runner()
            (name,) = runner.get_input_details()
            outputs = runner(**{name: values})
            self._idle.put(runner)
        return outputs

    def _new_runner(self) -> litert.SignatureRunner:
        if self.delegate:
            try:
                return self._runner([load_delegate(self.delegate)])
            except RuntimeError:  # Most take only graphs whose sizes are fixed.
                say(f"{self._path}: the delegate declined this network, so it runs on the CPU.")
                self.delegate = None
        return self._runner([])

    def _runner(self, delegates: list[litert.Delegate]) -> litert.SignatureRunner:
        kernels = litert.OpResolverType
        return litert.Interpreter(
            model_content=self._content,
            num_threads=self._threads,
            experimental_delegates=delegates,
            experimental_op_resolver_type=kernels.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            if self._plain
            else kernels.AUTO,
        ).get_signature_runner(SIGNATURE)


def load_delegate(stated: str) -> litert.Delegate:
    """`stated` is a library, and any options for it: LIBRARY,KEY=VALUE,..."""
    library, *pairs = stated.split(",")
    try:
        # LiteRT's own failure to find these ends in a second error, from its finaliser.
        ctypes.CDLL(library).tflite_plugin_create_delegate  # noqa: B018
        return litert.load_delegate(library, dict(pair.split("=", 1) for pair in pairs))
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(
            f"--delegate {stated}: cannot be loaded ({str(error).strip()}). Give a LiteRT "
            "delegate's library, and any options as in LIBRARY,KEY=VALUE."
        ) from None
