"""Where `install` puts the service's configuration, and whom the service runs as."""

from pathlib import Path

INSTALLED_CONFIG = Path("/etc/herdgate/herdgate.toml")
USER = "herdgate"
