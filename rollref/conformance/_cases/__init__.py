"""Making cases: the stored ones, the generated ones, and the probes for state."""
