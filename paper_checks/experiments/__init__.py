"""The experiments that train. Each has a design and its runs; the claims that read the results are in `claims`."""
