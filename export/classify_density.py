"""Print a density model's probabilities for one section, with LiteRT, NumPy and Pillow alone.

Usage: python classify_density.py BUNDLE PICTURE
tfpath also evens out a photograph's light. This takes a scan, and only whitens its glass.
"""

import json
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

bundle, picture = map(Path, sys.argv[1:])
manifest = json.loads((bundle / "bundle.json").read_bytes())
section = Image.open(picture).convert("RGB")
pixels = np.asarray(section.resize([manifest["tile_size"]] * 2, Image.Resampling.BOX))
glass = np.percentile(pixels, 90, axis=(0, 1)).clip(220)
whitened = (pixels * (255 / glass)).round().clip(0, 255).astype(np.uint8)
classify = Interpreter(str(bundle / "model.tflite")).get_signature_runner("serving_default")
shares = classify(images=whitened[None])["probabilities"][0]
print(json.dumps(dict(zip(manifest["classes"], shares.tolist(), strict=True))))
