"""The herd page: a process of its own, which reads the store and writes only the book."""
