"""The gamma paper: any sensor's activity as a cumulative probability, and how well sensors then agree."""
