"""Readings to states and alerts; the store; MQTT; the service loop."""

import os

# onnxruntime reads this once, on import. Without it, it sends telemetry and writes a device id.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
