"""Recordings as the batches that a gateway would have got."""
