#!/bin/bash
# Discovery and the blueprint, against a real Home Assistant. That needs Python 3.14: set HASS_PYTHON to one, or
# have micromamba fetch it.
source "$(dirname "$0")/common.sh"

hass=$cache/home-assistant
if [ ! -e "$hass/.ready" ]; then
    if [ -n "${HASS_PYTHON:-}" ]; then
        "$HASS_PYTHON" -m venv "$hass"
    else
        command -v micromamba >/dev/null || fail "set HASS_PYTHON to a Python 3.14, or install micromamba"
        micromamba create --quiet --yes --prefix "$hass" --channel conda-forge python=3.14 pip
    fi
    "$hass/bin/pip" install --quiet homeassistant
    pins=$(echo "$hass"/lib/python3.*/site-packages/homeassistant/package_constraints.txt | cut -d' ' -f1)
    "$hass/bin/pip" install --quiet --constraint "$pins" paho-mqtt aiohasupervisor psutil-home-assistant
    touch "$hass/.ready"
fi
need ip iproute2
# In a network of its own, Home Assistant can reach nothing but our broker, and its port is free.
HASS_PYTHON=$hass/bin/python unshare --map-root-user --net \
    sh -c 'ip link set lo up && exec pytest -q -s "$0"' "$repo/tests/checks/home_assistant.py"
