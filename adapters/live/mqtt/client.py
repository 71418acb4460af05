"""An MQTT client, as both the subscriber and the publisher need it."""

import re
import socket
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MessageType, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import MalformedPacket, MQTTException, Properties, VariableByteIntegers  # type: ignore[attr-defined]

from streamtrack.adapters.live.mqtt.address import Broker, BrokerOptions, Login
from streamtrack.adapters.live.web import tls_context

KEEPALIVE = 30
CHUNK = 1 << 16  # bytes read at a time
# Refusals that no retry mends: the protocol version, the client's id, its password, its rights.
FINAL_REFUSALS = {0x84, 0x85, 0x86, 0x87, 0x8A}
# The TLS alerts by which a broker refuses a client's certificate, or the lack of one.
CERTIFICATE_ALERT = re.compile("ALERT.*(CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED|HANDSHAKE_FAILURE|DECRYPT_ERROR)")
ALERT_SECONDS = 2.0


class Receiver(Client):
    """A client for many small messages, which it hands to `take` with their numbers, to be acknowledged later.

    paho spends three reads of the socket on each message, a write on its acknowledgement, and more than all of those on
    its properties. It has no public hooks for any of that, so this overrides two of its own steps.
    """

    take: Callable[[bytes, bytes, int, bool, frozenset[int]], None]  # topic, payload, number, retained, identifiers
    _chunk, _at = b"", 0
    _read_from: Any = None

    @property
    def has_more(self) -> bool:
        """Whether bytes have been read from the socket, and not yet from here."""
        return self._at < len(self._chunk) and self._read_from is self._sock

    def acknowledge(self, numbers: list[int]) -> None:
        if numbers:
            packets = b"".join([b"\x40\x02%b" % number.to_bytes(2, "big") for number in numbers])
            self._packet_queue(MessageType.PUBACK, packets, 0, 1)

    def _sock_recv(self, bufsize: int) -> bytes:
        if self._at >= len(self._chunk) or self._read_from is not self._sock:
            self._chunk, self._at, self._read_from = super()._sock_recv(max(bufsize, CHUNK)), 0, self._sock
        self._at += bufsize
        return self._chunk[self._at - bufsize : self._at]

    def _handle_publish(self) -> MQTTErrorCode:
        flags, packet = self._in_packet["command"], bytes(self._in_packet["packet"])
        topic_end = at = 2 + int.from_bytes(packet[:2], "big")
        number, identifiers = 0, frozenset[int]()
        if flags & 0x06:  # QoS 1, the most that is subscribed to
            number, at = int.from_bytes(packet[at : at + 2], "big"), at + 2
        if self._protocol == MQTTProtocolVersion.MQTTv5:
            try:
                size, digits = VariableByteIntegers.decode(packet[at : at + 4])  # type: ignore[no-untyped-call]
            except (IndexError, MalformedPacket):
                return MQTTErrorCode.MQTT_ERR_PROTOCOL
            identifiers, at = _identifiers(packet[at : at + digits + size]), at + digits + size
        self.take(packet[2:topic_end], packet[at:], number, bool(flags & 0x01), identifiers)
        return MQTTErrorCode.MQTT_ERR_SUCCESS


@lru_cache(64)
def _identifiers(packed: bytes) -> frozenset[int]:
    """Of the subscriptions that a message's properties name.

    paho refuses a legal U+FEFF in any text. Such a message must still be taken, or the broker would send it for ever.
    """
    properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
    with suppress(MalformedPacket, MQTTException, ValueError, IndexError, struct.error):
        properties.unpack(packed)  # type: ignore[no-untyped-call]
    return frozenset(getattr(properties, "SubscriptionIdentifier", ()))


def make_client(broker: Broker, options: BrokerOptions, name: str, login: Login, **more: Any) -> Receiver:
    """A client that has not yet connected."""
    protocol = MQTTProtocolVersion.MQTTv311 if options.mqtt3 else MQTTProtocolVersion.MQTTv5
    client = Receiver(CallbackAPIVersion.VERSION2, name, protocol=protocol, **more)
    if user := login.read():
        client.username_pw_set(*user)
    if broker.scheme == "mqtts":
        client.tls_set_context(tls_context(options.ca_file, options.cert_file))
    client.take = lambda *_: None
    client.on_socket_open = _send_at_once
    return client


def certificate_trouble(broker: Broker, options: BrokerOptions) -> str | None:
    """Why a connection has failed, if a certificate is the cause, which no retry mends.

    In TLS 1.3 a broker refuses ours only after the handshake, and paho shows no more than a closed connection. So this
    shakes hands once more, and listens.
    """
    if broker.scheme != "mqtts":
        return None
    try:
        with (
            socket.create_connection((broker.host, broker.port), ALERT_SECONDS) as plain,
            tls_context(options.ca_file, options.cert_file).wrap_socket(plain, server_hostname=broker.host) as secure,
        ):
            secure.recv(1)
    except ssl.SSLCertVerificationError as error:
        return f"{broker} has a certificate that is not trusted ({error.verify_message}): see --ca-file"
    except OSError as error:
        if CERTIFICATE_ALERT.search(alert := getattr(error, "reason", None) or ""):
            what = "the client certificate" if options.cert_file else "a client without a certificate"
            return f"{broker} refused {what} ({alert.lower().replace('_', ' ')}): see --cert-file"
    return None


def _send_at_once(_client: Client, _data: Any, sock: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def refusal(broker: Broker, reason: Any, login: Login) -> str:
    hints = {0x84: "try --mqtt3", 0x85: "choose another --client-id"}
    hint = hints.get(reason.value, f"check {login}")
    return f"{broker} refused the connection ({reason})" + (f": {hint}" if reason.value in FINAL_REFUSALS else "")
