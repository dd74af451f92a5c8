"""What the farm says of its animals: the herd book, the register, groups, paddocks and the lists."""
