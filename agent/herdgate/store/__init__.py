"""What the gateway keeps on disk: the outbox, the snapshot of its state, and the history."""
