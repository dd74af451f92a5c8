"""What rides on the service, such as commands and notifications. configured.py lists them all."""
