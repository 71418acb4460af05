"""Where an MQTT broker is, and how to connect to it."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from streamtrack.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
CREDENTIALS = "STREAMTRACK_MQTT"
TOPIC_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*(\+|#|[^+#/\0]*)")


@dataclass(frozen=True)
class Broker:
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


@dataclass(frozen=True, kw_only=True)
class BrokerOptions:
    """How to connect. The docstrings are also the command line's help."""

    ca_file: Path | None = None
    "For mqtts, trust the certificates in this PEM file instead of the system's."
    cert_file: Path | None = None
    "For mqtts, a PEM file with this client's certificate and its key."
    client_id: str | None = None
    "The name of the session at the broker. By default a random one, which --state keeps."
    mqtt3: bool = False
    "Speak MQTT 3.1.1, for a broker that lacks version 5. It cannot tell us that it has denied an event of --publish."


def read_address(url: str) -> tuple[Broker, str]:
    """The broker and the topic in `mqtt://host:port/topic`. No message repeats the URL: it may hold a password."""
    scheme, _, rest = url.partition("://")
    place, _, topic = rest.partition("/")  # not by urlsplit, for which the wildcard # starts a fragment
    if "@" in place:
        raise InputError(
            f"others can read a command line: put the user and the password in {CREDENTIALS}_USERNAME and "
            f"{CREDENTIALS}_PASSWORD, not in the URL"
        )
    try:
        parts = urlsplit(f"//{place}")
        broker = Broker(scheme.lower(), parts.hostname or "", parts.port or PORTS[scheme.lower()])
        broker.host.encode("idna")
        if broker.scheme not in PORTS or not broker.host or not topic:
            raise ValueError
    except (ValueError, KeyError):
        raise InputError(
            "an address is mqtt://HOST[:PORT]/TOPIC or mqtts://..., as in mqtt://localhost/tank/#"
        ) from None
    return broker, check_topic(unquote(topic))


def check_topic(topic: str) -> str:
    if not topic or not topic.isprintable() or len(topic) > 10_000 or not TOPIC_FILTER.fullmatch(topic):
        raise InputError(f"{topic!r:.60} is no topic: + stands for one whole level, and # for all the last ones")
    return topic
