"""Totals and positions that come over MQTT: from LoRaWAN servers, and from other gateways."""
