"""Explaining failures: the first wrong stage, a known mistake in it, or the simplest case that shows it."""
