"""Print each tile's probability of tumour, with LiteRT, NumPy and Pillow alone.

Usage: python classify_tumor.py BUNDLE TILE...
If bundle.json has a `stain`, the tiles must already be normalised to it.
"""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

bundle, *tiles = map(Path, sys.argv[1:])
manifest = json.loads((bundle / "bundle.json").read_bytes())
name = "normalised_tiles" if manifest["stain"] else "tiles"
classify = Interpreter(str(bundle / "model.tflite")).get_signature_runner("serving_default")
for path in tiles:
    pixels = np.asarray(Image.open(path).convert("RGB"))
    views = [np.rot90(pixels, turn).copy() for turn in range(int(manifest["calibration"]["turns"]))]
    print(np.mean([classify(**{name: view[None]})["probabilities"][0, 1] for view in views]))
