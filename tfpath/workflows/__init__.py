"""The public verbs. Only these import the Keras half, and only when they need it."""
