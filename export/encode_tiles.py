"""Print an encoder's features of some tiles, with LiteRT, NumPy and Pillow alone.

Usage: python encode_tiles.py BUNDLE TILE...
"""

import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

bundle, *tiles = map(Path, sys.argv[1:])
encode = Interpreter(str(bundle / "model.tflite")).get_signature_runner("serving_default")
for path in tiles:
    pixels = np.asarray(Image.open(path).convert("RGB"))
    print(encode(tiles=pixels[None])["features"][0].tolist())
