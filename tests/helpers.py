import csv
import subprocess
import sys

import numpy as np
import tifffile

from tfpath.workflows.extras import TRAIN_MODULES

# A module that is None in sys.modules can be neither found nor imported.
BLOCK_TRAIN_EXTRA = f"import sys; sys.modules.update(dict.fromkeys({TRAIN_MODULES}))\n"


def python_without_tensorflow(code, *arguments, **options):
    command = [sys.executable, "-c", BLOCK_TRAIN_EXTRA + code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def cli(*arguments, **options):
    """Run the command line as the base install would."""
    return python_without_tensorflow("from tfpath.cli import main; main()", *arguments, **options)


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def difference(first, second):
    """Mean absolute difference, in grey levels."""
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


def corrupt_tiles(path, indices):
    """Zero some stored tiles of a TIFF's first level."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[0]
        spans = [(page.dataoffsets[index], page.databytecounts[index]) for index in indices]
    with path.open("r+b") as file:
        for offset, count in spans:
            file.seek(offset)
            file.write(bytes(count))
