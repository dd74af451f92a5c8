"""Several gateways as one: feeders pass on what they hear, and the hub judges it."""
