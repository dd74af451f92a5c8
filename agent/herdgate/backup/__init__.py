"""Everything that a new machine needs, in one file, and the way back from it."""
