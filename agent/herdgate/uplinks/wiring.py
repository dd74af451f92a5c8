"""The extensions that a configuration's `role` and `[[uplink]]` tables ask for."""

from herdgate.config import Config
from herdgate.pipeline import Pipeline
from herdgate.service.extension import Extension
from herdgate.uplinks.feeder import Feeder
from herdgate.uplinks.hub import Hub
from herdgate.uplinks.lorawan import LoRaWan
from herdgate_bridge.errors import InputError


def extensions(config: Config, pipeline: Pipeline) -> list[Extension]:
    found: list[Extension] = [LoRaWan(uplink, pipeline) for uplink in config.uplink]
    if config.role == "feeder":
        if config.register:
            raise InputError("a feeder passes on collar numbers; set `register` on the hub alone")
        found.append(Feeder(config.gateway, pipeline))
    elif config.role == "hub":
        if config.source:
            raise InputError(
                "a hub reads no ports; move each [[source]] to a feeder, which may run beside it"
            )
        found.append(Hub(config, pipeline))
    return found
