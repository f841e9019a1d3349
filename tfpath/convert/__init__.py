"""Keras models out to SavedModel and TFLite, checked against the original."""
