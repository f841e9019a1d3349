"""Reading slides, mapping their tissue and cutting it into tiles."""
