PYTHON ?= python3
BIN := .venv/bin
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo -n)
export PATH := $(abspath $(BIN)):$(PATH):/usr/sbin

# $(call need,TEST,PACKAGES): install Debian packages where we may, and otherwise say how.
need = $(1) >/dev/null 2>&1 \
	|| { $(AS_ROOT) apt-get update -qq && $(AS_ROOT) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(2); } \
	|| { echo "Please run: sudo apt-get install $(2)" >&2; exit 1; }

.PHONY: demo test lint programs schemas codecs model bench fuzz check-systemd check-arm check-home-assistant check-collar

demo: .venv/gateway
	herdgate demo

test: lint programs
	pytest -q -n auto

lint: .venv/dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache

programs:
	@$(call need,command -v mosquitto && command -v mosquitto_sub,mosquitto mosquitto-clients)
	@$(call need,command -v c++,g++)
	@$(call need,command -v duk,duktape)
	@$(call need,command -v qemu-system-arm && arm-none-eabi-gcc -print-file-name=nano.specs | grep /,\
		--no-install-recommends gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm)
	@$(call need,command -v chromium,chromium)

schemas:
	PYTHONPATH="tests:$$PYTHONPATH" python -m support.schemas

codecs:
	PYTHONPATH="tests:$$PYTHONPATH" python -m support.codecs

model: .venv/dev
	herdgate train --recipe default "$${HERDGATE_DATA:-../shared/data}" --out agent/herdgate/files/default.bundle

bench: .venv/dev programs
	python -m compileall -q agent deploy firmware_bridge models
	python -m benchmarks $(ONLY)

fuzz: .venv/dev
	pip install -q atheris
	python tests/checks/fuzz.py

check-collar: .venv/dev programs
	PYTHONPATH="tests:$$PYTHONPATH" python tests/checks/collar.py "$${HERDGATE_DATA:-../shared/data}"

check-systemd check-arm check-home-assistant: .venv/dev programs
	tests/checks/$(@:check-%=%).sh

$(BIN)/pip:
	@$(call need,$(PYTHON) -c "import ensurepip",python3-venv)
	$(PYTHON) -m venv .venv

.venv/gateway: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/gateway
