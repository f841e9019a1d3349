"""Many slides into one results folder, each failing alone."""
