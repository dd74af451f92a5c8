"""Install the service; sign, push and roll back models."""
