"""Reading PyTorch's files as arrays, without running anything in them."""

from pathlib import Path
from typing import Any

from tfpath.errors import TfpathError
from tfpath.extras import require


def read_torch(path: Path, error: type[TfpathError]) -> Any:
    """Return a tensor as a float32 array, or a dict's tensors as a dict of them."""
    require("torch", f"{path}: as a PyTorch file, it", "torch", error=error)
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
