"""Slide to features with LazySlide. Runs in LazySlide's own environment.

Usage: lazyslide_peer.py SLIDE TIMM_MODEL TILES OUTPUT SETTINGS_JSON
With empty settings it searches for the best ones. It prints one JSON line.
"""

import json
import os
import sys
import time
from typing import Any

import lazyslide
import torch
from lazyslide_models import TimmModel
from torchvision.transforms import v2
from wsidata import open_wsi

TRIAL_TILES = 256
CHOICES = {
    "batch_size": (4, 2, 8, 32),
    "num_workers": (0, 1, os.process_cpu_count()),
    "reader": ("openslide", "fastslide", "tiffslide"),
}
# The default transform also resizes and crops each tile; this does only what tfpath does.
TRANSFORM = v2.Compose(
    [
        v2.ToImage(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    ]
)


def load_model(name: str, settings: dict) -> Any:
    model = TimmModel(name)
    if settings.get("channels_last"):
        model.model.to(memory_format=torch.channels_last)
    if settings.get("amp"):  # LazySlide cannot store bfloat16 features.
        model.model.register_forward_hook(lambda module, inputs, output: output.float())
    return model


def tiled(slide: str, tiles: int, output: str, reader: str) -> Any:
    wsi = open_wsi(slide, store=output, reader=reader)
    lazyslide.pp.find_tissues(wsi)
    lazyslide.pp.tile_tissues(wsi, 224, mpp=0.5)
    # LazySlide takes this slide's pink glass for tissue. It is spared those extra tiles.
    wsi.shapes["tiles"] = wsi.shapes["tiles"].iloc[:tiles]
    return wsi


def extract(wsi: Any, model: Any, settings: dict) -> int:
    features = lazyslide.tl.feature_extraction(
        wsi,
        model,
        transform=TRANSFORM,
        device="cpu",
        amp=settings.get("amp", False),
        autocast_dtype=torch.bfloat16,
        compile=settings.get("compile", False),
        batch_size=settings["batch_size"],
        num_workers=settings["num_workers"],
        multiprocessing_context="fork" if settings["num_workers"] else None,
        pbar=False,
        return_features=True,
    )
    return len(features)


def best_settings(slide: str, model: Any, output: str) -> dict:
    """Try each choice of each setting in turn, keeping the fastest."""
    slides = {reader: tiled(slide, TRIAL_TILES, output, reader) for reader in CHOICES["reader"]}

    def seconds(settings: dict) -> float:
        start_s = time.perf_counter()
        extract(slides[settings["reader"]], model, settings)
        return time.perf_counter() - start_s

    best = {name: choices[0] for name, choices in CHOICES.items()}
    seconds(best)
    for name, choices in CHOICES.items():
        best = min((best | {name: choice} for choice in choices), key=seconds)
    return best


def main() -> None:
    slide, model_name, tiles, output, settings_json = sys.argv[1:]
    settings = json.loads(settings_json)
    start_s = time.perf_counter()
    model = load_model(model_name, settings)
    if not settings:
        print(json.dumps(best_settings(slide, model, output)))
        return
    wsi = tiled(slide, int(tiles), output, settings["reader"])
    count = extract(wsi, model, settings)
    wsi.write()
    print(json.dumps({"tiles": count, "work_s": time.perf_counter() - start_s}))


if __name__ == "__main__":
    main()
