"""The distribution families. Each file holds a family and its fit, with every value beside its derivative."""
