"""The command line: it parses arguments, calls the Python API and prints."""

import io
import os
import signal
import sys

from tfpath.cli.commands import app
from tfpath.errors import SlideError, TfpathError
from tfpath.settings import JPEG_SUFFIXES

SLIDE_COMMANDS = ("analyze", "density", "tile", "embed", "grade", "nuclei", "spatial")


def main() -> None:
    # TensorFlow otherwise opens with a screen of notices about hardware.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # oneDNN's notice cannot be silenced, and only convolutions in training gain from it.
    if sys.argv[1:3] not in [["train", task] for task in ("nuclei", "density", "tumor")]:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale lacks must not stop it.
        sys.stdout.reconfigure(errors="backslashreplace")
    # A service manager's request to stop is met as Ctrl-C is.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    may_skip_workers = any(
        word.lower().endswith((*JPEG_SUFFIXES, "-h", "--help")) for word in sys.argv
    )
    if len(sys.argv) > 2 and sys.argv[1] in SLIDE_COMMANDS and not may_skip_workers:
        from tfpath.workers import start_early

        start_early("tfpath.batch.slide_run")
    try:
        app(prog_name="tfpath")
    except (TfpathError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, SlideError) else 2)
