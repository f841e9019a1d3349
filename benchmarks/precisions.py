"""The nuclei starter in each precision: calibrated on MoNuSeg, and scored on CoNSeP's test set.

Usage: python -m benchmarks.precisions
"""

import tempfile
from pathlib import Path

import tfpath
from benchmarks.slides import DATA
from tfpath.settings import PRECISIONS

if __name__ == "__main__":
    images = sorted(DATA.glob("monuseg/images/*"))[::3]
    with tempfile.TemporaryDirectory() as work:
        for precision in PRECISIONS:
            options = {"calibration": images, "mpp": 0.25, "max_changed": 100}
            model = tfpath.export(
                "starter", precision=precision, output=Path(work, precision), **options
            )
            aji = tfpath.evaluate(model, DATA / "consep" / "test", mpp=0.25)["aji"]
            (checked,) = tfpath.check(model)
            print(
                f"| {precision} | {(model.path / 'model.tflite').stat().st_size / 1e6:.1f} MB "
                f"| {checked['ms_per_input']:.0f} ms "
                f"| {model.manifest.export.get('changed_percent', 0):.1f} % | {aji:.3f} |"
            )
