"""The command line: it parses arguments, calls the Python API and prints."""

import io
import os
import sys

from tfpath.cli.commands import app
from tfpath.errors import SlideError, TfpathError


def main() -> None:
    # TensorFlow otherwise opens with a screen of notices about hardware.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN's notice cannot be silenced, and only convolutions in training gain from it.
    if sys.argv[1:3] not in [["train", task] for task in ("nuclei", "density", "tumor")]:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale lacks must not stop it.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tfpath")
    except (TfpathError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, SlideError) else 2)
