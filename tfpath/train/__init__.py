"""Splitting, fitting, scoring and saving a model."""
