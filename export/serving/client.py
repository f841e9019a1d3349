"""Send PNG or JPEG files to TensorFlow Serving, with the standard library alone.

Usage: python client.py http://localhost:8501/v1/models/grade PICTURE...
For a grade model, the pictures are one slide's tiles.
"""

import base64
import json
import sys
import urllib.request
from pathlib import Path

address, *pictures = sys.argv[1:]
# Not `instances`, which needs one answer for each input: a slide has one for all its tiles.
body = {
    "signature_name": "from_encoded",
    "inputs": [{"b64": base64.b64encode(Path(path).read_bytes()).decode()} for path in pictures],
}
request = urllib.request.Request(
    f"{address}:predict", json.dumps(body).encode(), {"Content-Type": "application/json"}
)
with urllib.request.urlopen(request) as response:
    print(json.dumps(json.load(response)["outputs"]))
