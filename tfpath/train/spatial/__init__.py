"""Training the classifiers of spatial and clinical values."""
