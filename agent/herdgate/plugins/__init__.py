"""What rides on the service: commands, uplinks, the hub, model updates and Home Assistant."""
