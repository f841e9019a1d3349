"""The sizes and thresholds that tell one Mask R-CNN from another. Lengths are model pixels."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from tfpath.errors import validated


class Preset(BaseModel):
    """The defaults are Matterport's for nuclei, on which the paper built."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: Literal["mobilenetv2", "resnet50", "resnet101"]
    mpp: float = Field(default=0.25, gt=0)
    # Windows overlap by two margins, which must exceed the widest nucleus.
    window_px: int = Field(default=512, gt=0, multiple_of=32)
    margin_px: int = Field(default=64, gt=0)

    pyramid_channels: int = 256
    # With these, masks are read from a map at stride 2, which also learns where centres are.
    fine_channels: int = 0
    anchor_sizes_px: tuple[tuple[float, ...], ...] = ((8,), (16,), (32,), (64,), (128,))
    anchor_ratios: tuple[float, ...] = (0.5, 1, 2)
    rpn_channels: int = 512
    box_cells: int = 7
    box_units: int = 1024
    mask_cells: int = 14
    mask_channels: int = 256
    mask_convolutions: int = 4
    # Above 1, a mask may reach beyond its box, so a box that is a little small costs nothing.
    mask_context: float = 1.0
    head_norm: bool = True
    per_class_heads: bool = True

    updates_norm: bool = False
    # Below the first an anchor is background, and from the second it is a nucleus.
    anchor_iou: tuple[float, float] = (0.3, 0.7)
    # None trains on every anchor.
    anchor_samples: int | None = 64
    train_candidates: int = 6000
    train_proposals: int = 1000
    train_proposal_iou: float = 0.9
    positive_rois: int = 42
    rois: int = 128
    mask_weight: float = 1.0
    weight_penalty: float = 1e-4

    # Floors take the place of caps, so a crowded window is never cut short.
    min_objectness: float = Field(default=0.3, gt=0, lt=1)
    proposal_iou: float = 0.7
    detection_iou: float = 0.3
    min_score: float = Field(default=0.5, gt=0, lt=1)

    def changed(self, changes: dict[str, Any]) -> Preset:
        return validated(lambda: Preset.model_validate(dict(self) | changes), "Model settings")


PRESETS = {
    "maskrcnn-edge": Preset(
        backbone="mobilenetv2",
        mpp=0.5,
        margin_px=24,
        pyramid_channels=48,
        fine_channels=16,
        anchor_sizes_px=((7, 12, 20),),
        anchor_ratios=(1,),
        rpn_channels=48,
        box_cells=5,
        box_units=128,
        mask_cells=10,
        mask_channels=24,
        mask_convolutions=3,
        mask_context=1.25,
        head_norm=False,
        per_class_heads=False,
        updates_norm=True,
        anchor_iou=(0.35, 0.45),
        anchor_samples=None,
        train_candidates=500,
        train_proposals=160,
        train_proposal_iou=0.6,
        positive_rois=48,
        rois=80,
        mask_weight=3,
        weight_penalty=0,
        min_objectness=0.4,
        proposal_iou=0.5,
        detection_iou=0.35,
    ),
    "maskrcnn-resnet50": Preset(backbone="resnet50"),
    "maskrcnn-resnet101": Preset(backbone="resnet101"),
}
