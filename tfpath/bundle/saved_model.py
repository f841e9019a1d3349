"""Running a bundle's SavedModel on every GPU. The base install never imports this."""

import queue
from contextlib import suppress
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow.python.framework import op_def_registry

from tfpath.bundle.bundle import Bundle
from tfpath.bundle.lite import Outputs
from tfpath.bundle.manifest import SAVED_MODEL_FILE, SAVED_MODEL_FOLDER
from tfpath.errors import BundleError

# Of the operations that have effects, a network needs only these. Others read and write files.
HARMLESS_OPS = {
    *("VarHandleOp", "ReadVariableOp", "AssignVariableOp", "ResourceGather", "DisableCopyOnRead"),
    *("StatefulPartitionedCall", "While", "If", "Assert", "VarIsInitializedOp"),
}


class Replicas:
    """A copy of one signature on each device. A caller takes whichever is free."""

    def __init__(self, bundle: Bundle, signature: str) -> None:
        for gpu in tf.config.list_physical_devices("GPU"):
            with suppress(RuntimeError):  # It is too late if this process has used the GPU.
                tf.config.experimental.set_memory_growth(gpu, True)
        # TensorFloat-32 would move features by more than the formats may differ.
        tf.config.experimental.enable_tensor_float_32_execution(False)
        self._idle: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._signature = signature
        for device in tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices(
            "CPU"
        ):
            with tf.device(device.name):
                self._idle.put((device.name, load_saved_model(bundle)))

    def __call__(self, values: NDArray) -> Outputs:
        device, model = self._idle.get()
        try:
            with tf.device(device):
                outputs = model.signatures[self._signature](tf.constant(values))
                return {name: tensor.numpy() for name, tensor in outputs.items()}
        finally:
            self._idle.put((device, model))


def load_saved_model(bundle: Bundle) -> Any:
    for name in bundle.manifest.sha256:
        if name.startswith(f"{SAVED_MODEL_FOLDER}/"):
            bundle.checked(name)
    _refuse_effects(bundle.checked(SAVED_MODEL_FILE))
    return tf.saved_model.load(bundle.path / SAVED_MODEL_FOLDER)


def _refuse_effects(path: Path) -> None:
    """A graph can write any file. Only its own saving functions may, as nothing calls them."""
    try:
        (graph,) = SavedModel.FromString(path.read_bytes()).meta_graphs
    except DecodeError, ValueError:
        raise BundleError(f"{path}: is not a SavedModel that tfpath wrote.") from None
    functions = {of.signature.name: of.node_def for of in graph.graph_def.library.function}
    waiting, reached = list(graph.object_graph_def.concrete_functions), set()
    if not waiting:  # Loading such a model runs its whole graph.
        raise BundleError(f"{path}: is in TensorFlow 1's format, which tfpath does not write.")
    while waiting:
        reached.add(name := waiting.pop())
        for node in functions.get(name, ()):
            known = op_def_registry.get(node.op)
            if node.op not in HARMLESS_OPS and (known is None or known.is_stateful):
                raise BundleError(f"{path}: holds the operation {node.op}, which no network needs.")
            called = {
                of.name for value in node.attr.values() for of in (value.func, *value.list.func)
            }
            waiting += called - reached - {""}
