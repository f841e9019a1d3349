"""Training the density networks."""
