"""Model bundles, and the states that they give."""
