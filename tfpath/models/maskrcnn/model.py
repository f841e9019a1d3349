"""Mask R-CNN as a Keras model."""

from typing import Any

import keras
import tensorflow as tf

from tfpath.models.maskrcnn.losses import losses
from tfpath.models.maskrcnn.network import Network
from tfpath.models.maskrcnn.presets import PRESETS, Preset
from tfpath.settings import ENCODER_REPOSITORIES
from tfpath.weights.checkpoint import find_checkpoint
from tfpath.weights.torch_layout import load_state_dict


@keras.saving.register_keras_serializable("tfpath")
class MaskRCNN(Network):
    """Finds the nuclei in uint8 RGB images, whose sides are multiples of 32.

    It returns a row per nucleus, best first: `image_indices`, `scores`, `classes`, `boxes` as
    (top, left, bottom, right), and `masks`, which are probabilities that span `frames`.
    `fit` takes what `tfpath.data.nuclei` gives, and `compile` needs no loss.
    """

    def __init__(self, preset: Preset | dict, num_classes: int = 1, **kwargs: Any) -> None:
        super().__init__(Preset.model_validate(preset), num_classes, **kwargs)
        self.supports_jit = False  # XLA would compile again for every number of regions.

    def train_step(self, data: Any) -> dict[str, Any]:
        with tf.GradientTape() as tape:
            # The replicas' gradients are added up.
            replicas = self.distribute_strategy.num_replicas_in_sync
            loss = self.optimizer.scale_loss(self._loss(data, training=True) / replicas)
        self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
        return self.get_metrics_result()

    def test_step(self, data: Any) -> dict[str, Any]:
        self._loss(data, training=False)
        return self.get_metrics_result()

    def _loss(self, data: Any, training: bool) -> Any:
        images, truth = data
        loss = tf.add_n(list(losses(self, self.scan(images, training), truth).values()))
        self._loss_tracker.update_state(loss)
        return loss

    def get_config(self) -> dict[str, Any]:
        own = {"preset": self.preset.model_dump(mode="json"), "num_classes": self.num_classes}
        return keras.layers.Layer.get_config(self) | own


def build_maskrcnn(
    arch: str, *, num_classes: int = 1, pretrained: bool = True, **changes: Any
) -> MaskRCNN:
    """Build a preset, with `changes` to its fields. ResNet-101's weights come from a file."""
    preset = PRESETS[arch].changed(changes)
    model = MaskRCNN(preset, num_classes, name=arch.replace("-", "_"))
    if pretrained and preset.backbone in ENCODER_REPOSITORIES:
        load_state_dict(model.backbone, find_checkpoint(preset.backbone).read())
    return model
