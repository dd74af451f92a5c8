"""The package as users install it: outside the checkout, and without the companion's libraries."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from herdgate.simulation import Simulator
from herdgate.simulation.terminal import fake_port
from support.broker import Subscriber, wait_for
from support.command import payloads
from support.labelled import herd, saved

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.timeout(1200)
def test_a_wheel_and_a_git_url_each_give_a_working_gateway(tmp_path, broker, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)  # it could put the checkout before what is installed
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, herdgate = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/herdgate"
    (tmp_path / "herd.frames").write_bytes(Simulator(2).frames(30))

    run(pip, "install", "--no-compile", *tmp_path.glob("*.whl"))
    assert "gateway barn  online" in run(herdgate, "demo", "--seconds", 8, cwd=tmp_path)
    assert "--recipe" in run(herdgate, "train", "--help")
    saved(herd(2, rounds=1), tmp_path / "labelled.csv")
    training = [herdgate, "train", "labelled.csv", "--out", "farm.bundle"]
    refused = subprocess.run(training, cwd=tmp_path, capture_output=True, text=True)
    assert refused.returncode == 1
    cure = 'in the herdgate folder, run: pip install ".[train]"'
    assert refused.stderr.splitlines()[-1] == f"Error: this command needs sklearn; {cure}"
    assert not (tmp_path / "farm.bundle").exists()

    run(pip, "install", "--no-compile", "onnx")  # all that `firmware` needs of the companion's libraries
    run(herdgate, "firmware", "--out", "collar", cwd=tmp_path)
    run("cc", "-std=c99", "-Icollar/src", "collar/desktop.c", "-lm", "-o", "desktop", cwd=tmp_path)
    assert run(tmp_path / "desktop", "--states", input="1780272001,0,0,1\n") == "1780272005,\n"
    assert (tmp_path / "collar/examples/Receiver/Receiver.ino").is_file()

    run(pip, "install", "--no-compile", "--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}")
    assert '"behavior":"' in run(herdgate, "replay", "herd.frames", cwd=tmp_path)
    with fake_port() as (port, line), Subscriber(broker) as subscriber:
        config = tmp_path / "gateway.toml"
        config.write_text(f'state_dir = "state"\nmqtt.url = "{broker.url}"\n[[source]]\nport = "{port}"\n')
        with subprocess.Popen([herdgate, "run", "--config", config], cwd=tmp_path) as gateway:
            try:
                wait_for(lambda: payloads(subscriber.messages, "status"))
                line.write(Simulator(2).frames(30))
                line.flush()
                wait_for(lambda: payloads(subscriber.messages, "state"))
            finally:
                gateway.send_signal(signal.SIGTERM)
        assert gateway.returncode == 0
