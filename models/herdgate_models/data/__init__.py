"""Recordings, labels and totals, read for training and analysis."""
