"""Home Assistant discovery: one device for each animal, and one for the gateway."""
