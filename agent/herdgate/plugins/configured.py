"""Which plugins a configuration asks for, in the order in which they see the gateway's messages."""

from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.plugins.air_sensor import AirSensor
from herdgate.plugins.animal_commands import AnimalCommands
from herdgate.plugins.book_keeper import BookKeeper
from herdgate.plugins.home_assistant.discovery import Discovery
from herdgate.plugins.hub.feeder import Feeder
from herdgate.plugins.hub.hub import Hub
from herdgate.plugins.lists import Lists
from herdgate.plugins.lorawan.uplinks import LoRaWan
from herdgate.plugins.model_updates.receiver import PushReceiver
from herdgate.plugins.notifications.notifier import Notifier
from herdgate.plugins.retired_topics import RetiredTopics
from herdgate.service.plugins import Plugin
from herdgate_bridge.errors import InputError


def configured_plugins(config: Config, pipeline: Pipeline) -> list[Plugin]:
    return [
        *(LoRaWan(uplink, pipeline) for uplink in config.uplink),
        *_of_role(config, pipeline),
        *([AirSensor(config, config.air, pipeline)] if config.air else []),
        *_of_the_book(config, pipeline),
        Lists(config, pipeline),
        PushReceiver(config, pipeline),
        Notifier(config, pipeline),
        RetiredTopics(pipeline),
        Discovery(config, pipeline),
    ]


def _of_the_book(config: Config, pipeline: Pipeline) -> list[Plugin]:
    if config.role == "feeder":  # its hub has the book, and answers commands
        return []
    keeper = BookKeeper(config, pipeline)
    return [keeper, AnimalCommands(config, pipeline, keeper)]


def _of_role(config: Config, pipeline: Pipeline) -> list[Plugin]:
    if config.role == "feeder":
        if config.register:
            raise InputError("a feeder passes on collar numbers; set `register` on the hub alone")
        return [Feeder(config.gateway, pipeline)]
    if config.role == "hub":
        if config.source:
            raise InputError(
                "a hub reads no ports; move each [[source]] to a feeder, which may run beside it"
            )
        return [Hub(config, pipeline)]
    return []
