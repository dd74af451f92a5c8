"""What `herdgate label` does with an observer's key presses."""
