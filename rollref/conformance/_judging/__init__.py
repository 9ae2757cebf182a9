"""Judging answers: each stage against the reference, given the backend's own earlier stages."""
