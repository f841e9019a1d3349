"""`check`: whether a bundle gives its answers on this device, and how fast."""

import statistics
import time
from typing import Any

import psutil

from tfpath.bundle import Bundle
from tfpath.bundle.checks import difference, stored_checks, synthetic_inputs, total
from tfpath.bundle.lite import SIGNATURE, LiteModel, Outputs
from tfpath.bundle.manifest import CHECKS_FILE, ENCODE, ENCODER_FILE
from tfpath.bundle.runtime import Engine, using
from tfpath.extras import require
from tfpath.progress import say
from tfpath.workflows.bundles import Model
from tfpath.workflows.encoders import find_model

# The largest shift in a probability or a cosine, and the share of nuclei that may come and go.
# Processors round int8 differently, and most delegates compute in float16.
EXACT, ROUNDED = (1e-3, 0.02), (0.05, 0.1)
TIMED_S = 1.0


def check(
    model: Model, *, runtime: str | None = None, delegate: str | None = None
) -> list[dict[str, Any]]:
    """Replay a bundle's synthetic inputs, and return a row for each of its networks.

    `ms_per_input` is for one caller, and `memory_mb` is the whole process's, once it is loaded.
    """
    bundle, rows = find_model(model), []
    if bundle.manifest.task == "spatial":
        require("tabular", str(bundle.path), "onnxruntime")
    is_exact = bundle.manifest.precision != "int8" and not delegate
    largest, share = EXACT if is_exact else ROUNDED
    with using(Engine.of(runtime, delegate)):
        for name, cases in (stored_checks(bundle) or _plain_answers(bundle)).items():
            network = bundle.model(name, ENCODE if name == ENCODER_FILE else SIGNATURE)
            gap = total([difference(case, network(case["input"])) for case in cases])
            times_s: list[float] = []
            while sum(times_s) < TIMED_S:
                start_s = time.perf_counter()
                network(batch := cases[len(times_s) % len(cases)]["input"])
                times_s.append(time.perf_counter() - start_s)
            lost = gap.changed / max(gap.answers, 1) if "boxes" in cases[0] else 0
            rows.append(
                {
                    "network": name,
                    "runtime": network.runs_on,
                    "agrees": gap.largest <= largest and lost <= share,
                    "answers": gap.answers,
                    "changed": gap.changed,
                    "largest_difference": gap.largest,
                    "ms_per_input": 1000 * statistics.median(times_s) / len(batch),
                    "memory_mb": round(psutil.Process().memory_info().rss / 1e6),
                }
            )
    return rows


def _plain_answers(bundle: Bundle) -> dict[str, list[Outputs]]:
    say(f"{bundle.path} has no {CHECKS_FILE}, so the reference is this device's plain kernels.")
    cases = {}
    for name, batches in synthetic_inputs(bundle).items():
        is_lite = name.endswith(".tflite")
        plain = LiteModel(bundle.path / name, plain=True) if is_lite else bundle.model(name)
        cases[name] = [plain(batch) | {"input": batch} for batch in batches]
    return cases
