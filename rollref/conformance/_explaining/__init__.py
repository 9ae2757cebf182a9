"""Explaining failures: the first wrong stage, a known mistake in it, or what the failures share."""
