"""The grading paper's experiment: seven models on UNI and on ResNet-18, with CLAM's tiles.

Usage: python -m training.grade_paper SLIDES LABELS OUTPUT
UNI is gated: ask for access on the Hugging Face Hub, and run `hf auth login` first.
OUTPUT is the winner's bundle, and its comparison.csv has all fourteen.
"""

import sys
from pathlib import Path

import tfpath

if __name__ == "__main__":
    slides, labels, output = sys.argv[1:]
    tfpath.train_grade(
        slides,
        labels=labels,
        output=output,
        encoder=["uni", "resnet18"],
        tile_size=224,
        tissue_finder="clam-tcga",
        config=Path(__file__).with_suffix(".toml"),
    )
