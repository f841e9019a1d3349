"""Tables, ids, splits and feature files."""
