"""Which extensions a gateway has, in the order in which they see its messages."""

from herdgate.alerts.commands import Commands
from herdgate.alerts.rereading import Rereading
from herdgate.config import Config
from herdgate.home_assistant.discovery import Discovery
from herdgate.pipeline import Pipeline
from herdgate.push.receiver import PushReceiver
from herdgate.service.extension import Extension
from herdgate.uplinks import wiring


def extensions(config: Config, pipeline: Pipeline) -> list[Extension]:
    return [
        *wiring.extensions(config, pipeline),
        Commands(config, pipeline),
        Rereading(config, pipeline),
        PushReceiver(config, pipeline),
        Discovery(config, pipeline),
    ]
