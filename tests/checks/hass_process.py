"""A real Home Assistant with only MQTT and our blueprint, run by its own Python and asked over its pipes.

Each line in may hold a `call` and a `template`. Each line out has the states, notifications and warnings.
"""

import asyncio
import json
import logging
import shutil
import sys
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, const, core, core_config, loader
from homeassistant.helpers import device_registry, template
from homeassistant.setup import async_setup_component

BLUEPRINT = Path(__file__).parents[2] / "deploy" / "home-assistant" / "herdgate-alerts.yaml"


async def add_mqtt(hass, broker_port):
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    broker = {
        "broker": "127.0.0.1",
        "port": int(broker_port),
        "other_settings": {"set_client_cert": False, "set_ca_cert": "off"},
    }
    flow = await hass.config_entries.flow.async_configure(flow["flow_id"], broker)
    assert flow["type"] == "create_entry", flow


async def main(folder, broker_port):
    complaints, notifications = [], {"phone": [], "second_phone": []}
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: complaints.append(f"{record.name}: {handler.format(record)}")
    logging.getLogger().addHandler(handler)
    logging.getLogger().addHandler(logging.StreamHandler())

    Path(folder).mkdir(exist_ok=True)
    Path(folder, "configuration.yaml").touch()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    for component in ("homeassistant", "http"):
        assert await async_setup_component(hass, component, {})
    if hass.config_entries.async_entries("mqtt"):
        assert await async_setup_component(hass, "mqtt", {})
    else:
        await add_mqtt(hass, broker_port)

    for name in notifications:
        hass.services.async_register(
            "notify", name, lambda call: notifications[call.service].append(dict(call.data))
        )
    blueprints = Path(folder, "blueprints", "automation")
    blueprints.mkdir(parents=True, exist_ok=True)
    shutil.copy(BLUEPRINT, blueprints)
    inputs = {
        "gateways": ["binary_sensor.barn_gateway_status"],
        "offline_for": {"seconds": 1},
    }
    automations = [
        {
            "alias": name,
            "use_blueprint": {"path": BLUEPRINT.name, "input": inputs | {"notify_action": f"notify.{name}"}},
        }
        for name in notifications
    ]
    assert await async_setup_component(hass, "automation", {"automation": automations})
    await hass.async_start()

    while line := await asyncio.to_thread(sys.stdin.readline):
        request = json.loads(line)
        if "call" in request:
            await hass.services.async_call(**request["call"], blocking=True)
        view = {
            "version": const.__version__,
            "states": {
                each.entity_id: {"state": each.state, **each.attributes} for each in hass.states.async_all()
            },
            "devices": sorted(each.name for each in device_registry.async_get(hass).devices),
            "rendered": template.Template(request.get("template", ""), hass).async_render(),
            "notifications": notifications,
            "complaints": complaints,
        }
        print(json.dumps(view, default=str), flush=True)
    await hass.async_stop()


asyncio.run(main(*sys.argv[1:]))
