"""Bytes to readings: serial links, wire formats, NMEA and tables."""
