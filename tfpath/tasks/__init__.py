"""What can be done with one slide: each task's computation and its part of the report."""
