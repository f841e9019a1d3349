"""Training Mask R-CNN on annotated nuclei."""
