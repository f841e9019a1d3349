"""Print the nuclei in one window, with LiteRT, NumPy and Pillow alone.

Usage: python find_nuclei.py BUNDLE PICTURE
The picture must have the resolution in bundle.json, and be no larger than its `tile_size`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

bundle, picture = map(Path, sys.argv[1:])
manifest = json.loads((bundle / "bundle.json").read_bytes())
pixels = np.asarray(Image.open(picture).convert("RGB"))
window = np.full((1, manifest["tile_size"], manifest["tile_size"], 3), 255, np.uint8)
window[0, : pixels.shape[0], : pixels.shape[1]] = pixels
detect = Interpreter(str(bundle / "model.tflite")).get_signature_runner("serving_default")
found = detect(images=window)
print("x_px,y_px,class,score")
for box, index, score in zip(found["boxes"], found["classes"], found["scores"], strict=True):
    y_px, x_px = (box[:2] + box[2:]) / 2
    print(f"{x_px:.1f},{y_px:.1f},{manifest['classes'][index]},{score:.3f}")
