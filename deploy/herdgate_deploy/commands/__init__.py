"""The deployment subcommands. Each is the `command` of the module of its name."""

HEADING = "Deployment"
COMMANDS = {
    "install": "Install or upgrade the systemd service.",
    "uninstall": "Remove the service and keep its data.",
    "keygen": "Make a key pair for signing models.",
    "push": "Send a signed bundle to gateways.",
    "rollback": "Return gateways to their previous bundle.",
}
