"""The density paper's comparison of eight models, on its schedules, which are the defaults.

Usage: python -m training.density_paper SECTIONS LABELS OUTPUT
OUTPUT is the winner's bundle, and its comparison.csv has all eight. The ViTs want a GPU.
"""

import sys

import tfpath

if __name__ == "__main__":
    sections, labels, output = sys.argv[1:]
    tfpath.train_density(sections, labels=labels, output=output, arch="all")
