"""Slide to features with LazySlide. Runs in LazySlide's own environment.

Usage: lazyslide_peer.py SLIDE TIMM_MODEL OUTPUT SETTINGS_JSON. Prints one JSON line.
"""

import json
import sys
import time


def main() -> None:
    import lazyslide
    import torch
    from lazyslide_models import TimmModel
    from torchvision.transforms import v2
    from wsidata import open_wsi

    slide, timm_name, output, settings_json = sys.argv[1:]
    settings = json.loads(settings_json)
    torch.set_num_threads(settings["threads"])
    model = TimmModel(timm_name)
    model.model.to(memory_format=torch.channels_last)
    encode = model.encode_image
    model.encode_image = lambda tiles: encode(
        tiles.contiguous(memory_format=torch.channels_last)
    ).float()
    # The default transform resizes and crops each tile; this does only what tfpath does.
    transform = v2.Compose(
        [
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )

    start_s = time.perf_counter()
    wsi = open_wsi(slide, store=output, reader=settings["reader"])
    lazyslide.pp.find_tissues(wsi)
    lazyslide.pp.tile_tissues(wsi, 224, mpp=0.5)
    if limit := settings.get("limit"):
        wsi.shapes["tiles"] = wsi.shapes["tiles"].iloc[:limit]
        start_s = time.perf_counter()
    features = lazyslide.tl.feature_extraction(
        wsi,
        model,
        transform=transform,
        device="cpu",
        amp=settings["bfloat16"],
        autocast_dtype=torch.bfloat16,
        compile=settings["compile"],
        batch_size=settings["batch_size"],
        num_workers=settings["loaders"],
        pbar=False,
        return_features=True,
        **({"multiprocessing_context": "fork"} if settings["loaders"] else {}),
    )
    if not limit:
        wsi.write()
    print(json.dumps({"tiles": len(features), "work_s": time.perf_counter() - start_s}))


if __name__ == "__main__":
    main()
