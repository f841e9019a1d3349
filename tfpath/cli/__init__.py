"""The command line: it parses arguments, calls the Python API and prints."""

import os
import sys

from tfpath.cli.commands import app
from tfpath.errors import SlideError, TfpathError

# TensorFlow otherwise opens with a screen of notices about hardware.
QUIET_TENSORFLOW = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


def main() -> None:
    for name, value in QUIET_TENSORFLOW.items():
        os.environ.setdefault(name, value)
    try:
        app(prog_name="tfpath")
    except (TfpathError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, SlideError) else 2)
