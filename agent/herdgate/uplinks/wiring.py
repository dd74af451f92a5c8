"""The extensions that a configuration's `role` and `[[uplink]]` tables ask for."""

from herdgate.config import Config
from herdgate.pipeline import Pipeline
from herdgate.service.extension import Extension


def extensions(config: Config, pipeline: Pipeline) -> list[Extension]:
    return []
