"""The client and the publisher, against brokers that are strict, old or in the way."""

import datetime
import ipaddress
import subprocess
import tracemalloc

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from herdgate.config import MqttSettings
from herdgate.mqtt.connect import BrokerError, connect
from herdgate.simulation.broker import embedded_broker
from support.broker import Broker, Subscriber, wait_for
from support.command import payloads
from support.messages import message
from support.publishing import publishing, work


def certificate(folder, name, address="127.0.0.1"):
    """A self-signed one, and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    pem, paths = serialization.Encoding.PEM, (folder / f"{name}.crt", folder / f"{name}.key")
    paths[0].write_bytes(builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem))
    paths[1].write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return paths


def test_a_broker_that_speaks_only_3_1_1_is_spoken_to_so(tmp_path):
    with embedded_broker() as url, publishing(tmp_path, url) as (publisher, outbox):
        outbox.add([message("1", "state", 1, {})])
        work(publisher, lambda: not len(outbox))
        assert publisher.session.version == "3.1.1"


@pytest.mark.parametrize(
    ("limit", "version"),
    [("acl_file", "5"), ("max_packet_size", "5"), ("max_packet_size", "3.1.1"), ("message_size_limit", "5")],
)
def test_a_refused_message_is_reported_and_blocks_nothing(tmp_path, limit, version):
    (acl := tmp_path / "acl").write_text("topic deny herdgate/hill/animal/2/#\ntopic readwrite #\n")
    settings = f"allow_anonymous true\n{limit} {acl if limit == 'acl_file' else 1000}"
    with (
        Broker(tmp_path / "broker", settings) as broker,
        Subscriber(broker) as subscriber,
        publishing(tmp_path, broker.url, version=version) as (publisher, outbox),
    ):
        outbox.add(message(str(n), "state", 1, {"pad": "x" * 2000 * (n == 2)}) for n in range(6))
        work(publisher, lambda: not len(outbox))
        wait_for(lambda: {each["animal"] for each in payloads(subscriber.messages, "state")} == set("01345"))
        assert publisher.counts["refused_by_broker"] == 1 and "animal/2/state" in publisher.last_refusal


def test_what_was_received_but_not_yet_saved_comes_again(tmp_path, broker):
    with Subscriber(broker) as sender:
        with publishing(tmp_path, broker.url, ("herdgate/in",)) as (publisher, _):
            work(publisher, lambda: publisher.counts["published"])
            sender.client.publish("herdgate/in", "saved", qos=1)
            assert work(publisher, publisher.take) == [("herdgate/in", b"saved", False)]
            publisher.acknowledge()
            sender.client.publish("herdgate/in", "unsaved", qos=1)
            work(publisher, publisher.take)
        sender.client.publish("herdgate/in", "while away", qos=1).wait_for_publish()
    with publishing(tmp_path, broker.url, ("herdgate/in",)) as (publisher, _):
        came = []
        work(publisher, lambda: came.extend(publisher.take()) or len(came) >= 2)
    assert [payload for _, payload, _ in came] == [b"unsaved", b"while away"]


def test_a_password_comes_from_a_file_or_from_systemd_and_is_never_told(tmp_path, monkeypatch):
    subprocess.run(["mosquitto_passwd", "-b", "-c", tmp_path / "users", "barn", "pässword 1"], check=True)
    (tmp_path / "mqtt-password").write_text("pässword 1\n")
    (tmp_path / "wrong").write_text("hunter2")
    with Broker(tmp_path / "broker", f"password_file {tmp_path / 'users'}") as broker:
        with pytest.raises(BrokerError, match="password_file") as refusal:
            connect(MqttSettings(broker.url, username="barn", password_file=tmp_path / "wrong"))
        assert "hunter2" not in str(refusal.value)
        connect(
            MqttSettings(broker.url, username="barn", password_file=tmp_path / "mqtt-password")
        ).client.disconnect()
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        connect(MqttSettings(broker.url, username="barn")).client.disconnect()


def test_tls_checks_the_brokers_certificate_and_shows_ours(tmp_path):
    def strict_broker(name, address):
        theirs, key = certificate(tmp_path, name, address)
        settings = (
            f"allow_anonymous true\ncertfile {theirs}\nkeyfile {key}\ncafile {ours}\nrequire_certificate true"
        )
        return Broker(tmp_path / name, settings)

    ours, our_key = certificate(tmp_path, "barn")
    files = {"ca_file": tmp_path / "right.crt", "cert_file": ours, "key_file": our_key}
    with strict_broker("right", "127.0.0.1") as broker, strict_broker("misnamed", "127.0.0.2") as misnamed:
        url = f"mqtts://127.0.0.1:{broker.port}"
        with publishing(tmp_path, url, **files) as (publisher, outbox):
            outbox.add(message("1", "state", n, {"pad": "x" * 5000}) for n in range(500))
            work(publisher, lambda: not len(outbox))
            assert publisher.counts == {"published": 501}
        for settings, cause in (
            (MqttSettings(url, cert_file=ours, key_file=our_key), "certificate fails"),
            (MqttSettings(url, ca_file=files["ca_file"]), "cert"),
            (
                MqttSettings(f"mqtts://127.0.0.1:{misnamed.port}", ca_file=tmp_path / "misnamed.crt"),
                "mismatch",
            ),
            (MqttSettings(broker.url), "mqtts://"),
        ):
            with pytest.raises(BrokerError, match=cause):
                connect(settings)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_a_huge_message_is_not_held_in_memory_and_costs_no_connection(tmp_path, broker, version):
    (huge := tmp_path / "huge").write_bytes(bytes(60_000_000))
    send = ["mosquitto_pub", "-h", "127.0.0.1", "-p", str(broker.port), "-q", "1", "-t", "herdgate/in"]
    with publishing(tmp_path, broker.url, ("herdgate/in",), version=version) as (publisher, _):
        work(publisher, lambda: publisher.counts["published"])
        subprocess.run([*send, "-f", huge], check=True)
        subprocess.run([*send, "-m", "small"], check=True)
        tracemalloc.start()
        try:
            assert [each.payload for each in work(publisher, publisher.take)] == [b"small"]
            assert tracemalloc.get_traced_memory()[1] < 10e6
        finally:
            tracemalloc.stop()
        assert not publisher.counts["connections_lost"]
        assert publisher.counts["oversize_messages"] == (version == "3.1.1")  # under 5 it is never sent
