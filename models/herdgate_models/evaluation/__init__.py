"""Scores of models against labels, and their report."""
