"""The gateway's subcommands. Each is the `command` of the module of its name."""

HEADING = "On the gateway"
COMMANDS = {
    "demo": "Run a simulated farm, and serve its herd page.",
    "run": "Run the service.",
    "web": "Serve the herd page.",
    "invite": "Print a link that signs a person in to the herd page.",
    "watch": "Show the herd from a broker.",
    "record": "Add to the herd book, or show a cow's records.",
    "doctor": "Check ports, broker, clock, disk and model.",
    "list": "Print whom to breed, check or look for, as CSV.",
    "inspect": "Show how a file would be read.",
    "replay": "Put captures or tables through the pipeline.",
    "simulate": "Make collar traffic.",
    "export": "Write the history and the herd book as tables.",
    "backup": "Write all that a new machine needs to one file.",
    "restore": "Put a backup in place, or rebuild the baselines from exported tables.",
    "label": "Turn an observer's key presses into a labels file.",
}
