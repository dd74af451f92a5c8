"""Text lines of numbers: CSV, the output of Arduino sketches, and OpenLog Artemis."""
