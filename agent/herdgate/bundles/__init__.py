"""Model bundles: the file format, and running their heads over the herd."""
