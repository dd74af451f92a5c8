"""What the gateway keeps on disk: its outbox, its state, the history, records and who may sign in."""
