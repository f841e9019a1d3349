"""Foreign checkpoints: fetching them, and loading them into Keras layers."""
