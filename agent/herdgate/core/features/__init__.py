"""Readings to features. The agent and `train` both get theirs from `Extractor`."""
