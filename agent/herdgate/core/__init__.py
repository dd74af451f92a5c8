"""Readings to messages, with no I/O. `pipeline` calls the stages; nothing else does."""
