"""Discovery's messages. `make check-home-assistant` gives them to a real Home Assistant."""

import re
from dataclasses import replace

from msgspec import json

from herdgate.config import Config
from herdgate.core.herd.records import EVENTS
from herdgate.files.load import load_pipeline
from herdgate.messages import Command
from herdgate.plugins.home_assistant.discovery import Discovery
from herdgate.simulation import Simulator
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from support.pushing import always
from support.schemas import schema

NOW = Simulator(1).time + 20


def started(home_assistant=True):
    config = Config("hill", "barn", home_assistant=home_assistant)
    pipeline = load_pipeline(config)
    return pipeline, Discovery(config, pipeline)


def heard(pipeline, *names):
    batch = FrameDecoder(Source("test"), 0).feed(Simulator(len(names)).frames(20), NOW)
    wearers = {str(number): name for number, name in enumerate(names, 1)}
    return pipeline.feed([replace(each, collars=[*map(wearers.get, each.collars)]) for each in batch], NOW)


def configs(messages):
    return {each.topic: each.payload for each in messages if each.topic.startswith("homeassistant/")}


def test_each_animal_is_told_once_under_a_legal_topic_of_her_own():
    pipeline, discovery = started()
    messages = heard(pipeline, "Rösli", "Räsli", "a/b #1")
    told = configs(discovery.observe(messages, NOW))
    assert sorted(each["device"]["name"] for each in told.values()) == [
        "Räsli",
        "Rösli",
        "a/b #1",
        "barn gateway",
    ]
    assert all(re.fullmatch(r"homeassistant/device/\w+/config", topic, re.ASCII) for topic in told)
    read = {entity.get("state_topic") for each in told.values() for entity in each["components"].values()}
    assert {message.topic for message in messages if message.leaf == "state"} <= read
    assert discovery.observe(messages, NOW + 60) == messages


def test_entities_read_only_fields_that_their_messages_have():
    pipeline, discovery = started()
    for device in configs(discovery.observe(heard(pipeline, "daisy"), NOW)).values():
        for entity in device["components"].values():
            for topic, template in (
                ("state_topic", "value_template"),
                ("json_attributes_topic", "json_attributes_template"),
            ):
                if topic in entity:
                    fields = set(re.findall(r"value_json\.(\w+)", entity[template]))
                    fields -= {"rates"} if entity[topic].endswith("/list/breed") else set()
                    assert fields <= set(schema(entity[topic])["required"]), entity


def test_each_list_has_a_sensor_and_each_button_sends_a_command():
    pipeline, discovery = started()
    gateway, daisy = (
        each["components"] for each in configs(discovery.observe(heard(pipeline, "daisy"), NOW)).values()
    )
    read = {entity["state_topic"] for entity in gateway.values() if "/list/" in entity["state_topic"]}
    assert read == {message.topic for message in pipeline.changed_lists(NOW)}
    presses = [
        json.decode(each["payload_press"], type=Command) for each in daisy.values() if "payload_press" in each
    ]
    assert (
        {"heat", "inseminated", "calved"}
        <= {each.event for each in presses if each.action == "record"}
        <= set(EVENTS)
    )


def test_all_is_told_again_when_home_assistant_returns_or_the_classes_change():
    pipeline, discovery = started()
    first = configs(discovery.observe(heard(pipeline, "daisy"), NOW))
    discovery.receive("homeassistant/status", b"online", NOW + 60)
    assert configs(discovery.observe([], NOW + 60)) == first
    pipeline.use_bundle(always("drinking"))
    *_, daisy = configs(discovery.observe([], NOW + 61)).values()
    assert {"drinking", "grazing"} <= set(daisy["components"]["behavior"]["options"])
    discovery.connected(NOW + 40 * 86400)
    assert len(discovery.observe([], NOW + 40 * 86400)) == 1  # she has been gone for over a month


def test_a_stranger_gets_no_device():
    pipeline, discovery = started()
    messages = heard(pipeline, "4000000000")
    pipeline.established[:] = False
    assert len(configs(discovery.observe(messages, NOW))) == 1


def test_it_is_silent_when_off_and_takes_its_devices_back():
    pipeline, discovery = started()
    told = configs(discovery.observe(heard(pipeline, "daisy"), NOW))
    never_on, off = started(home_assistant=False)
    assert not configs(off.observe(heard(never_on, "daisy"), NOW))
    off = Discovery(Config(farm=pipeline._config.farm, gateway=pipeline._config.gateway), pipeline)
    assert configs(off.observe([], NOW)) == dict.fromkeys(told)
    assert off.observe([], NOW) == []
