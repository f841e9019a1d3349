"""A bundle's network, loaded on first use by whichever runtime this process was given."""

import ctypes
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from tfpath.bundle.lite import LiteModel, Outputs, load_delegate
from tfpath.bundle.manifest import SAVED_MODEL_FILE
from tfpath.errors import UsageError
from tfpath.extras import require

if TYPE_CHECKING:
    from tfpath.bundle.bundle import Bundle

RUNTIMES = ("auto", "litert", "tensorflow")


@dataclass(frozen=True)
class Engine:
    """`runtime` is LiteRT, or TensorFlow for networks of tiles; `auto` takes that with a GPU."""

    runtime: str = "litert"
    delegate: str | None = None
    threads: int | None = None

    @classmethod
    def of(cls, runtime: str | None, delegate: str | None) -> Engine:
        """Refuse at once what could not be loaded."""
        if (runtime := runtime or "auto") not in RUNTIMES:
            raise UsageError(f"--runtime is '{runtime}', but must be one of {', '.join(RUNTIMES)}.")
        if runtime == "tensorflow":
            require("gpu", "--runtime tensorflow", "tensorflow")
        if delegate and runtime == "tensorflow":
            raise UsageError("--delegate is for LiteRT. Leave out --runtime tensorflow.")
        if delegate:
            load_delegate(delegate)
        return cls("litert" if delegate else runtime, delegate)

    @property
    def may_use_tensorflow(self) -> bool:
        return self.runtime == "tensorflow" or (self.runtime == "auto" and _driver_has_gpu())

    @property
    def uses_tensorflow(self) -> bool:
        if not self.may_use_tensorflow:
            return False
        import tensorflow as tf

        # Without CUDA's libraries it finds none, and LiteRT is the faster on a CPU.
        return self.runtime == "tensorflow" or bool(tf.config.list_physical_devices("GPU"))


engine = Engine()


@contextmanager
def using(chosen: Engine) -> Iterator[None]:
    """Have networks that are first called in this block loaded by `chosen`."""
    global engine
    earlier, engine = engine, chosen
    try:
        yield
    finally:
        engine = earlier


@functools.cache
def _driver_has_gpu() -> bool:
    """Ask the driver first, as importing TensorFlow takes seconds."""
    if find_spec("tensorflow") is None:
        return False
    count = ctypes.c_int()
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        driver.cuInit(0)
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value > 0


class Network:
    """Takes one array, by position or by name, and returns its outputs by name.

    With a `signature` in the bundle's SavedModel, TensorFlow may run it in large batches.
    """

    def __init__(self, bundle: Bundle, file_name: str, signature: str | None = None) -> None:
        self._bundle, self._file_name, self._signature = bundle, file_name, signature
        self._lock = threading.Lock()
        self._loaded: Callable[[NDArray], Outputs] | None = None

    def __reduce__(self) -> tuple:
        return type(self), (self._bundle, self._file_name, self._signature)

    @functools.cached_property
    def is_batched(self) -> bool:
        """Say whether TensorFlow runs it here, and so whether it takes a batch of any size."""
        is_stored = self._signature in self._bundle.manifest.signatures
        has_files = is_stored and (self._bundle.path / SAVED_MODEL_FILE).exists()
        return has_files and engine.uses_tensorflow

    @property
    def runs_on(self) -> str:
        """Name the runtime that has answered."""
        if isinstance(self._loaded, LiteModel):
            return "litert with the delegate" if self._loaded.delegate else "litert"
        return "tensorflow" if self.is_batched else "onnxruntime"

    def __call__(self, *values: NDArray, **named: NDArray) -> Outputs:
        with self._lock:
            if (loaded := self._loaded) is None:
                loaded = self._loaded = self._load()
                _networks.add(self)
        return loaded(*values, *named.values())

    def unload(self) -> None:
        """A GPU's memory is not what runs short, and its networks are slow to load."""
        if isinstance(self._loaded, LiteModel):
            self._loaded = None

    def _load(self) -> Callable[[NDArray], Outputs]:
        path = self._bundle.path / self._file_name
        if path.suffix == ".onnx":
            import onnxruntime

            session = onnxruntime.InferenceSession(path.read_bytes())
            names = ["probabilities"]
            return lambda rows: dict(
                zip(names, session.run(names, {"features": rows}), strict=True)
            )
        if self.is_batched:
            from tfpath.bundle.saved_model import Replicas

            return Replicas(self._bundle, str(self._signature))
        return LiteModel(path, engine.threads, engine.delegate)


_networks: weakref.WeakSet[Network] = weakref.WeakSet()


def free_memory() -> None:
    """Unload this process's networks. Each is loaded again when it is next called."""
    for network in list(_networks):
        network.unload()
