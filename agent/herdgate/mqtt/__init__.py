"""Connections to brokers, and the publishing of the outbox."""
