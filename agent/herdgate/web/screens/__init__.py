"""A file for each screen or action. Each adds its routes to the table when it is imported."""
