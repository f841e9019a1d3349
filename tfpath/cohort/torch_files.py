"""Reading PyTorch's files as arrays, without running anything in them."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from tfpath.errors import TfpathError


def read_torch(path: Path, error: type[TfpathError]) -> Any:
    """Return a tensor as a float32 array, or a dict's tensors as a dict of them."""
    if find_spec("torch") is None:
        raise error(
            f"{path}: is a PyTorch file, which needs the torch extra. In a clone of tfpath, run: "
            "pip install '.[torch]'"
        )
    import torch

    def array(tensor: Any) -> Any:
        return tensor.detach().float().numpy()

    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(content, dict):
            return {key: array(value) for key, value in content.items() if torch.is_tensor(value)}
        return array(content)
    except Exception:  # A damaged pickle can raise anything.
        raise error(f"{path}: is damaged, or holds more than plain tensors.") from None
