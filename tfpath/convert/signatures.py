"""A SavedModel's signatures, which take a batch of pictures all the way to the answer."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfpath.bundle.manifest import FROM_ENCODED, FROM_PIXELS

type Serve = Callable[[Any], dict[str, Any]]
type Signatures = dict[str, tuple[Serve, tf.TensorSpec]]

NORMALISED = "normalised_tiles"


def picture_signatures(
    serve: Serve, name: str, side_px: int, *, squeeze: bool = False
) -> Signatures:
    """`serve` takes a batch of uint8 RGB. With `squeeze`, encoded pictures may have any size."""
    spec = tf.TensorSpec((None, side_px, side_px, 3), tf.uint8, name=name)
    traced = tf.function(serve, input_signature=[spec], autograph=False)

    def decode(content: Any) -> Any:
        # TensorFlow's default for JPEG is a fast transform that no other decoder uses.
        image = tf.cond(
            tf.io.is_jpeg(content),
            lambda: tf.io.decode_jpeg(content, 3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_png(content, 3),
        )
        if squeeze:
            image = tf.cast(tf.round(tf.image.resize(image, (side_px, side_px), "area")), tf.uint8)
        return tf.ensure_shape(image, spec.shape[1:])

    def from_encoded(contents: Any) -> dict[str, Any]:
        return traced(tf.map_fn(decode, contents, fn_output_signature=tf.uint8))

    encoded = tf.TensorSpec((None,), tf.string, name=name if name == NORMALISED else "encoded")
    return {FROM_PIXELS: (traced, spec), FROM_ENCODED: (from_encoded, encoded)}
