"""Topics, sessions, QoS and certificates, against a real broker."""

import signal
import subprocess
from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub
from running import EXACT, program, until

from streamtrack.adapters.live.mqtt.topics import filters_of, matches, subscriptions

server = pytest.mark.server
versions = pytest.mark.parametrize("version", [(), ("--mqtt3",)])
LEVEL = ("--above", 10, *EXACT)
TOPICS = ["/".join(levels) for count in (1, 2, 3, 4) for levels in product("abc", repeat=count)] + ["$a", "$a/b"]
FILTERS = sorted({each for topic in ("a/a/b", "b/a/a", "a/b", "b", "$a/b") for each in filters_of(topic)})


@given(st.lists(st.sampled_from(FILTERS), min_size=1, max_size=4, unique=True))
def test_subscriptions_match_what_was_asked_for_and_need_not_overlap(filters):
    def matched(each):
        return {topic for topic in TOPICS if topic_matches_sub(each, topic)}

    assert all(matched(each) == {topic for topic in TOPICS if matches(each, topic)} for each in filters)
    wanted, apart = set().union(*map(matched, filters)), list(map(matched, subscriptions(filters, disjoint=True)))
    assert set().union(*map(matched, subscriptions(filters, disjoint=False))) == wanted <= set().union(*apart)
    assert not any(one & other for one, other in combinations(apart, 2))


def ended(running, events=1):
    until(lambda: len(running.events) >= events)
    assert running.end(signal.SIGTERM) == 0
    return [(event["key"], event["time"]) for event in running.events]


@server
@versions
@pytest.mark.parametrize("topics", [("t/#", "t/1"), ("t/+", "+/1"), ("$share/group/t/1",)])
def test_overlapping_topics_count_each_reading_once(watch, mosquitto, topics, version):
    broker = mosquitto("allow_anonymous true", "allow_duplicate_messages true")
    broker.publish([("t/1", "1")], retain=True)
    running = watch(*map(broker.url, topics), *LEVEL, *version).says("Subscribed")
    broker.publish([("u/2", "11"), ("t/1", "1"), ("t/1", "1"), ("t/1", "11")])
    assert ended(running) in [[("t/1", 4)]] + [[("t/1", 3)]] * (len(topics) == 1)  # a shared one may get none retained


@server
def test_a_property_that_paho_cannot_decode_stops_nothing(watch, mosquitto):
    broker = mosquitto()
    running = watch(broker.url("#"), *LEVEL).says("Subscribed")
    send = [program("mosquitto_pub"), "-h", "127.0.0.1", "-p", str(broker.port), "-V", "5", "-t", "a", "-m", "1"]
    for qos, extra in (("1", ["user-property", "\ufeffname", "x" * 200]), ("0", ["content-type", "\ufefftext"])):
        subprocess.run([*send, "-q", qos, "-D", "publish", *extra], check=True)
    broker.publish([("a", "11")])
    assert ended(running) == [("a", 3)]


@server
@versions
def test_a_named_session_drops_the_topics_of_an_earlier_run(watch, mosquitto, version):
    broker, options = mosquitto(), (*LEVEL, "--client-id", "plant", *version)
    assert watch(broker.url("old/+"), broker.url("t/#"), *options).says("Subscribed").end(signal.SIGTERM) == 0
    broker.publish([("old/1", "11"), ("t/2", "11"), ("t/1", "1")])
    running = watch(broker.url("t/1"), *options).says("Subscribed")
    broker.publish([("old/1", "11"), ("t/1", "2"), ("t/1", "11")])
    assert ended(running) == [("t/1", 3)]
    broker.publish([("old/1", "11"), ("t/2", "11")])
    listen = [program("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(broker.port), "-c", "-i", "plant", "-t", "x"]
    assert not subprocess.run([*listen, "-W", "1"], capture_output=True).stdout  # nothing was queued


@server
@versions
def test_a_broker_with_only_qos_0_is_named_and_gets_the_events(watch, mosquitto, version):
    broker = mosquitto("allow_anonymous true", "max_qos 0")
    listener = watch(broker.url("alarms"), *LEVEL, "--value", "reading", *version).says("grants only QoS 0")
    listener.says("Subscribed")
    running = watch(*LEVEL, "--publish", broker.url("alarms"), *version)
    running.send("11\n")
    assert running.end() == 0
    assert "takes only QoS 0" in running.err
    assert ended(listener) == [("alarms", 1)]


@pytest.fixture
def certificates(tmp_path):
    """An authority as the usual recipe makes it, with no key usage; one broker and client of its own; a stranger."""
    new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.pem", "-addext", "subjectAltName=IP:127.0.0.1"]
    for name, more in (("ca", []), ("broker", signed), ("client", signed), ("stranger", [])):
        command = [program("openssl"), *new, "-subj", f"/CN={name}", "-keyout", "-", *more]
        (tmp_path / f"{name}.pem").write_bytes(subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.PIPE))
    return {name: tmp_path / f"{name}.pem" for name in ("ca", "broker", "client", "stranger")}


@server
@pytest.mark.parametrize("publishing", [False, True])
def test_client_certificates_and_a_home_made_authority(watch, mosquitto, certificates, publishing):
    ca, own, client, stranger = certificates.values()
    settings = f"cafile {ca}", f"certfile {own}", f"keyfile {own}", "require_certificate true"
    broker = mosquitto("allow_anonymous true", *settings)
    options = *["--publish"] * publishing, f"mqtts://127.0.0.1:{broker.port}/a", *LEVEL, "--ca-file", ca
    for more, words in (([], "without a certificate"), (["--cert-file", stranger], "refused the client certificate")):
        assert watch(*options, *more).says(words).process.wait(30) == 2
    running = watch(*options, "--cert-file", client)
    if publishing:
        running.send("11\n")
        assert running.end() == 0
    else:
        assert running.says("Subscribed").end(signal.SIGTERM) == 0
