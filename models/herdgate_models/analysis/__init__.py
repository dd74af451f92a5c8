"""Herd analysis.

`budgets` and `associate` follow the Livestock Informatics Toolkit (LIT) paper, and `trajectories` follows
"Clustering for Automated Exploratory Pattern Discovery in Animal Behavioral Data" (the trajectory paper).
"""
