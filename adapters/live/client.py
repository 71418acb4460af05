"""An MQTT client, as both the subscriber and the publisher need it."""

import os
import socket
import ssl
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from streamtrack.adapters.live.address import CREDENTIALS, Broker, BrokerOptions
from streamtrack.errors import InputError

KEEPALIVE = 30
# Refusals that no retry mends: the protocol version, the client's id, its password, its rights.
FINAL_REFUSALS = {0x84, 0x85, 0x86, 0x87, 0x8A}


def make_client(
    broker: Broker, options: BrokerOptions, name: str, credentials: str = CREDENTIALS, **more: Any
) -> Client:
    """A client that has not yet connected. `credentials` starts the names of its two environment variables."""
    protocol = MQTTProtocolVersion.MQTTv311 if options.mqtt3 else MQTTProtocolVersion.MQTTv5
    client = Client(CallbackAPIVersion.VERSION2, name, protocol=protocol, **more)
    user, password = (os.environ.get(f"{credentials}_{part}") for part in ("USERNAME", "PASSWORD"))
    if password and not user:
        raise InputError(f"{credentials}_PASSWORD is set, but {credentials}_USERNAME is not")
    if user:
        client.username_pw_set(user, password)
    if broker.scheme == "mqtts":
        try:
            context = ssl.create_default_context(cafile=options.ca_file)
            if options.cert_file:
                context.load_cert_chain(options.cert_file)
        except OSError as error:
            raise InputError(f"--ca-file or --cert-file cannot be read: {error.strerror}") from None
        client.tls_set_context(context)
    client.on_socket_open = _send_at_once
    return client


def _send_at_once(_client: Client, _data: Any, sock: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def refusal(broker: Broker, reason: Any, credentials: str = CREDENTIALS) -> str:
    hints = {0x84: "try --mqtt3", 0x85: "choose another --client-id"}
    hint = hints.get(reason.value, f"check {credentials}_USERNAME and {credentials}_PASSWORD")
    return f"{broker} refused the connection ({reason})" + (f": {hint}" if reason.value in FINAL_REFUSALS else "")
