"""Our statements on consistency, the pairwise loss, the frozen gradient and small batches."""
