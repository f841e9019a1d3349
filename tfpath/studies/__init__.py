"""Analyses of a whole cohort's results: survival, and gene expression."""
