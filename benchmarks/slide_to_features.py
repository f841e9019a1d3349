"""Slide to features: tfpath beside the latest LazySlide, on the same tiles, in one run.

Usage: python -m benchmarks.slide_to_features [--variants] [--repeats N] [--peer-python PYTHON]
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import install_peer, measure
from benchmarks.slides import varied
from tfpath.settings import ENCODER_REPOSITORIES

PEER_SCRIPT = Path(__file__).with_name("lazyslide_peer.py")
PEER_PACKAGES = ("lazyslide", "timm", "fastslide", "tiffslide", "torchstain")
# Ways to go beyond LazySlide's float32 loader settings.
VARIANTS = {
    "channels-last": {"channels_last": True},
    "channels-last, bfloat16": {"channels_last": True, "amp": True},
}
OURS = """
import json, sys, time
from tfpath import embed
start_s = time.perf_counter()
tiles = int(embed(sys.argv[1], encoder=sys.argv[2], output=sys.argv[3])["tiles"].item())
print(json.dumps({"tiles": tiles, "work_s": time.perf_counter() - start_s}))
"""


def timed(*command: object, after_output: tuple = ()) -> dict[str, float]:
    """Run with a fresh output folder, so that nothing is reused."""
    with tempfile.TemporaryDirectory() as folder:
        result = measure(*command, Path(folder) / "out", *after_output)
    return json.loads(result.last_line) | {"wall_s": result.wall_s, "peak_mb": result.peak_mb}


def compare(slide: str, encoder: str, python: Path, variants: dict, repeats: int) -> None:
    ours_command = sys.executable, "-c", OURS, slide, encoder
    tiles = timed(*ours_command)["tiles"]  # Also converts the encoder and warms the disk cache.
    timm_name = ENCODER_REPOSITORIES[encoder].removeprefix("timm/")
    peer_command = python, PEER_SCRIPT, slide, timm_name
    best = timed(*peer_command, tiles, after_output=("{}",))
    del best["wall_s"], best["peak_mb"]
    print(f"\n{encoder}, {tiles} tiles. LazySlide's best settings: {best}")
    print("| LazySlide | process s, ours / theirs | ratio | without imports | ratio | peak MB |")
    for name, extra in variants.items():
        settings = (json.dumps(best | extra),)
        if extra.get("compile"):  # Fills the compiler's cache.
            timed(
                *peer_command,
                2 * best["batch_size"] + tiles % best["batch_size"],
                after_output=settings,
            )
        # Alternating the two keeps a change in the machine's load from favouring either.
        pairs = [
            (timed(*ours_command), timed(*peer_command, tiles, after_output=settings))
            for _ in range(1 if extra else repeats)
        ]
        assert all(ours["tiles"] == theirs["tiles"] for ours, theirs in pairs)
        cells = [name]
        for key in ("wall_s", "work_s", "peak_mb"):
            ours, theirs = (
                statistics.median(run[key] for run in side) for side in zip(*pairs, strict=True)
            )
            cells += [f"{ours:.1f} / {theirs:.1f}", f"{theirs / ours:.1f}×"]
        print(f"| {' | '.join(cells[:-1])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", action="store_true", help=f"add: {'; '.join(VARIANTS)}")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--peer-python", type=Path, help="an environment that has LazySlide")
    options = parser.parse_args()
    python = options.peer_python or install_peer("lazyslide", PEER_PACKAGES)
    slide = str(varied()["40×, JPEG"])
    variants = {"best settings": {}, "compiled": {"compile": True}}
    variants |= VARIANTS if options.variants else {}
    for encoder in ("resnet18", "mobilenetv2"):
        compare(slide, encoder, python, variants, options.repeats)


if __name__ == "__main__":
    main()
