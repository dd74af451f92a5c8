"""Totals and positions from a LoRaWAN network server."""
