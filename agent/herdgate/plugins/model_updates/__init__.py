"""The gateway's side of a model push: signed orders, their chunks, and the bundles in use."""
