"""The farm's work lists. They follow from the herd book, what the collars have shown, and the time."""
