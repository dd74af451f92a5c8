"""The files that a configuration names, read into what the core takes."""
