"""Clusters of trajectories about a point or area of interest (the trajectory paper)."""

from herdgate_models.analysis.trajectories.reading import read_arena
from herdgate_models.analysis.trajectories.report import write_results
from herdgate_models.analysis.trajectories.study import TrajectoryStudy, cluster_trajectories
from herdgate_models.analysis.trajectories.trials import Arena, Trial

__all__ = ["Arena", "TrajectoryStudy", "Trial", "cluster_trajectories", "read_arena", "write_results"]
