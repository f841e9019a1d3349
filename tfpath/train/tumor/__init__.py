"""Training the tumour network."""
