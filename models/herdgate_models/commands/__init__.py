"""The companion's subcommands. Each is the `command` of the module of its name."""

HEADING = "In the companion"
COMMANDS = {
    "features": "Write the feature table of a recording.",
    "train": "Fit, compare and export a model bundle.",
    "evaluate": "Score a bundle on labelled recordings.",
    "firmware": "Make a library that runs a bundle on the collar.",
    "standardize": "Put any sensor's activity on one scale.",
    "backtest": "Score the alerts against known events.",
    "analyze": "Cluster time budgets and trajectories.",
}
