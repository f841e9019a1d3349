"""The pyramid and the three heads. Layers have Matterport's names, where it has the layer."""

from typing import Any

import keras
from keras import layers

from tfpath.models.maskrcnn.presets import Preset

# Most anchors are background, and starting there saves the first hundred steps.
OBJECTNESS_PRIOR_LOGIT = -3.0
# The layers whose last axis runs over the classes, and how many values they have for each.
CLASS_LOGITS, CLASS_CODES, CLASS_MASKS = "mrcnn_class_logits", "mrcnn_bbox_fc", "mrcnn_mask"


def _conv(filters: int, kernel: int, name: str, **options: Any) -> layers.Layer:
    return layers.Conv2D(filters, kernel, padding="same", name=name, **options)


def _hidden(layer_type: type, name: str, *arguments: Any, **options: Any) -> layers.Layer:
    return layer_type(*arguments, kernel_initializer="he_normal", name=name, **options)


def _relu_conv(x: Any, filters: int, name: str) -> Any:
    return _hidden(layers.Conv2D, name, filters, 3, padding="same", activation="relu")(x)


def _small() -> dict[str, Any]:
    return {"kernel_initializer": keras.initializers.RandomNormal(stddev=0.01)}


def build_pyramid(preset: Preset, channels: list[int]) -> keras.Model:
    """Map the backbone's outputs to `levels`, from stride 4 up, and on request to a finer map."""
    inputs = [keras.Input((None, None, count)) for count in channels]
    stages = inputs[1:] if preset.fine_channels else inputs
    levels: list[Any] = []
    width, x = preset.pyramid_channels, None
    for number, stage in reversed(list(enumerate(stages, start=2))):
        lateral = _conv(width, 1, f"fpn_c{number}p{number}")(stage)
        x = lateral if x is None else layers.Add()([lateral, layers.UpSampling2D()(x)])
        if preset.fine_channels:  # So narrow a backbone needs the top-down path to do real work.
            x = _relu_conv(x, width, f"fpn_p{number}")
        levels.insert(0, x if preset.fine_channels else _conv(width, 3, f"fpn_p{number}")(x))
    if not preset.fine_channels:
        levels.append(layers.MaxPooling2D(1, strides=2)(levels[-1]))
        return keras.Model(inputs, {"levels": levels}, name="pyramid")

    width = preset.fine_channels
    enlarged = layers.Conv2DTranspose(width, 2, strides=2, name="fine_enlarge")(x)
    x = layers.Add()([_conv(width, 1, "fine_lateral")(inputs[0]), enlarged])
    fine = _relu_conv(_relu_conv(x, width, "fine_conv1"), width, "fine_conv2")
    outputs = {"levels": levels[:1], "fine": fine, "hints": _conv(3, 1, "fine_hints")(fine)}
    return keras.Model(inputs, outputs, name="pyramid")


def build_proposal_head(preset: Preset) -> keras.Model:
    """Map one level to each anchor's objectness logit and box code."""
    level = keras.Input((None, None, preset.pyramid_channels))
    anchors = len(preset.anchor_sizes_px[0]) * len(preset.anchor_ratios)
    x = _relu_conv(level, preset.rpn_channels, "rpn_conv_shared")
    prior = keras.initializers.Constant(OBJECTNESS_PRIOR_LOGIT)
    logits = _conv(anchors, 1, "rpn_class_raw", bias_initializer=prior, **_small())(x)
    codes = _conv(4 * anchors, 1, "rpn_bbox_pred", **_small())(x)
    return keras.Model(level, [logits, codes], name="proposal_head")


def _activate(x: Any, preset: Preset, norm_name: str) -> Any:
    return layers.ReLU()(layers.BatchNormalization(name=norm_name)(x) if preset.head_norm else x)


def build_box_head(preset: Preset, classes: int) -> keras.Model:
    """Map a region to logits, the background's first, and to box codes."""
    region = keras.Input((preset.box_cells, preset.box_cells, preset.pyramid_channels))
    x = layers.Flatten()(region)
    for number in (1, 2):
        x = _hidden(layers.Dense, f"mrcnn_class_conv{number}", preset.box_units)(x)
        x = _activate(x, preset, f"mrcnn_class_bn{number}")
    variants = classes if preset.per_class_heads else 1
    logits = layers.Dense(classes + 1, name=CLASS_LOGITS, dtype="float32", **_small())(x)
    codes = layers.Dense(4 * variants, name=CLASS_CODES, dtype="float32", **_small())(x)
    return keras.Model(region, [logits, layers.Reshape((variants, 4), dtype="float32")(codes)])


def build_mask_head(preset: Preset, classes: int) -> keras.Model:
    """Map a region to logits, (cells, 4 × cells, variants): four for each cell, row by row."""
    cells, width = preset.mask_cells, preset.mask_channels
    x = region = keras.Input((cells, cells, preset.fine_channels or preset.pyramid_channels))
    for number in range(1, preset.mask_convolutions + 1):
        x = _hidden(layers.Conv2D, f"mrcnn_mask_conv{number}", width, 3, padding="same")(x)
        x = _activate(x, preset, f"mrcnn_mask_bn{number}")
    # A 2 × 2 transposed convolution, in a form that LiteRT accelerates for any number of regions.
    x = _hidden(layers.Conv2D, "mrcnn_mask_deconv", 4 * width, 1, activation="relu")(x)
    x = layers.Reshape((cells, 4 * cells, width))(x)
    variants = classes if preset.per_class_heads else 1
    return keras.Model(region, _conv(variants, 1, CLASS_MASKS, dtype="float32", **_small())(x))
