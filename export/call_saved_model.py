"""Run any bundle's SavedModel on PNG or JPEG files, with plain TensorFlow.

Usage: python call_saved_model.py BUNDLE PICTURE...
For a grade model, the pictures are one slide's tiles.
"""

import json
import sys
from pathlib import Path

import tensorflow as tf

bundle, *pictures = map(Path, sys.argv[1:])
model = tf.saved_model.load(bundle / "saved_model")
outputs = model.signatures["from_encoded"](tf.constant([path.read_bytes() for path in pictures]))
print(json.dumps({name: values.numpy().tolist() for name, values in outputs.items()}))
