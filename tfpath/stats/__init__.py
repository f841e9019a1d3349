"""Scores for a model's predictions."""
