"""What the farm says of its animals: the register, groups and paddocks."""
