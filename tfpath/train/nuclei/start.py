"""The model that training starts from: a preset, a bundle, or Matterport's weights."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tfpath.bundle import Bundle
from tfpath.errors import UsageError
from tfpath.models.loading import load_keras
from tfpath.models.maskrcnn import PRESETS, MaskRCNN, build_maskrcnn
from tfpath.models.maskrcnn.heads import CLASS_CODES, CLASS_LOGITS, CLASS_MASKS
from tfpath.progress import say
from tfpath.train.devices import on_devices
from tfpath.train.nuclei.settings import NucleiSettings
from tfpath.weights.matterport import load_matterport

CLASS_LAYERS = (CLASS_LOGITS, CLASS_CODES, CLASS_MASKS)


def starting_model(
    arch: str,
    settings: NucleiSettings,
    classes: list[str],
    init: Bundle | Path | None,
    floor: float,
) -> MaskRCNN:
    """`floor` is the lowest score that the model reports."""
    if arch not in PRESETS:
        raise UsageError(f"No nuclei model is called '{arch}'. Choose from {', '.join(PRESETS)}.")
    changes = settings.model | {"min_score": floor}
    changes |= {"mpp": settings.tile_mpp} if settings.tile_mpp else {}
    if isinstance(init, Bundle):
        earlier = load_keras(init)
        with on_devices():
            model = MaskRCNN(earlier.preset.changed(changes), len(classes), name=earlier.name)
        _transfer(earlier, init.manifest.classes, model, classes)
        return model
    with on_devices():
        model = build_maskrcnn(arch, num_classes=len(classes), pretrained=init is None, **changes)
    if init is not None:
        load_matterport([part for part in model.parts() if part.name not in CLASS_LAYERS], init)
    elif model.preset.backbone == "resnet101":
        say(
            "ResNet-101 starts from random weights. For the paper's, pass --init mask_rcnn_coco.h5."
        )
    return model


def _transfer(source: MaskRCNN, had: list[str], model: MaskRCNN, classes: list[str]) -> None:
    """Copy every weight. A new class starts as the mean of the old, so detection works at once."""
    mixing = np.array(
        [
            np.eye(len(had))[had.index(c)] if c in had else np.full(len(had), 1 / len(had))
            for c in classes
        ]
    )

    def remixed(values: NDArray) -> NDArray:
        per_class = values.reshape(*values.shape[:-1], len(had), -1)
        return (mixing @ per_class).reshape(*values.shape[:-1], -1)

    for old, new in zip(source.parts(), model.parts(), strict=True):
        weights = old.get_weights()
        if old.name == CLASS_LOGITS:
            weights = [np.concatenate([w[..., :1], remixed(w[..., 1:])], -1) for w in weights]
        elif old.name in CLASS_LAYERS and model.preset.per_class_heads:
            weights = list(map(remixed, weights))
        new.set_weights(weights)
