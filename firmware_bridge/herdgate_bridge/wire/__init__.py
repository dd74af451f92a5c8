"""Byte streams to readings: a decoder for each wire format."""
