"""What columns and cells mean, for tables and text lines alike."""
