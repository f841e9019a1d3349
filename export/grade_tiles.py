"""Grade one slide's tile images with LiteRT, NumPy and Pillow alone.

Usage: python grade_tiles.py BUNDLE TILE_FOLDER
The tiles must have the size and resolution in bundle.json, as `tfpath tile --images` writes them.
"""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image


def grade(bundle: Path, tile_folder: Path) -> dict[str, float]:
    encode, classify = (
        Interpreter(str(bundle / name)).get_signature_runner("serving_default")
        for name in ("encoder.tflite", "model.tflite")
    )
    features = [
        encode(tiles=np.asarray(Image.open(path).convert("RGB"))[None])["features"][0]
        for path in sorted(tile_folder.glob("*.png"))
    ]
    probabilities = classify(features=np.stack(features)[None])["probabilities"][0]
    classes = json.loads((bundle / "bundle.json").read_bytes())["classes"]
    return dict(zip(classes, probabilities.tolist(), strict=True))


if __name__ == "__main__":
    print(json.dumps(grade(Path(sys.argv[1]), Path(sys.argv[2]))))
