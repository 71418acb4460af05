"""An MQTT client, as both the subscriber and the publisher need it."""

import os
import re
import socket
import ssl
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.properties import MalformedPacket, MQTTException, VariableByteIntegers  # type: ignore[attr-defined]

from streamtrack.adapters.live.address import CREDENTIALS, Broker, BrokerOptions
from streamtrack.errors import InputError

KEEPALIVE = 30
# Refusals that no retry mends: the protocol version, the client's id, its password, its rights.
FINAL_REFUSALS = {0x84, 0x85, 0x86, 0x87, 0x8A}
# The TLS alerts by which a broker refuses a client's certificate, or the lack of one.
CERTIFICATE_ALERT = re.compile("ALERT.*(CERTIFICATE|UNKNOWN_CA|ACCESS_DENIED|HANDSHAKE_FAILURE|DECRYPT_ERROR)")
ALERT_SECONDS = 2.0


class _Client(Client):
    def _handle_publish(self) -> MQTTErrorCode:
        """Take a message without its properties if paho refuses them, as it does a legal U+FEFF in any text.

        Otherwise it could never be acknowledged, and the broker would send it first for ever. paho has no public hook.
        """
        try:
            return super()._handle_publish()
        except (MalformedPacket, MQTTException, UnicodeDecodeError):
            packet = self._in_packet["packet"]
            has_number = bool(self._in_packet["command"] & 0x06)  # at QoS 1 or 2
            start = 2 + int.from_bytes(packet[:2], "big") + 2 * has_number
            size, digits = VariableByteIntegers.decode(packet[start:])  # type: ignore[no-untyped-call]
            packet[start : start + digits + size] = b"\0"
            return super()._handle_publish()


def make_client(
    broker: Broker, options: BrokerOptions, name: str, credentials: str = CREDENTIALS, **more: Any
) -> Client:
    """A client that has not yet connected. `credentials` starts the names of its two environment variables."""
    protocol = MQTTProtocolVersion.MQTTv311 if options.mqtt3 else MQTTProtocolVersion.MQTTv5
    client = _Client(CallbackAPIVersion.VERSION2, name, protocol=protocol, **more)
    user, password = (os.environ.get(f"{credentials}_{part}") for part in ("USERNAME", "PASSWORD"))
    if password and not user:
        raise InputError(f"{credentials}_PASSWORD is set, but {credentials}_USERNAME is not")
    if user:
        client.username_pw_set(user, password)
    if broker.scheme == "mqtts":
        client.tls_set_context(_tls_context(options))
    client.on_socket_open = _send_at_once
    return client


def _tls_context(options: BrokerOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
        if options.cert_file:
            context.load_cert_chain(options.cert_file)
    except OSError as error:
        raise InputError(f"--ca-file or --cert-file cannot be read: {error.strerror}") from None
    if options.ca_file:
        # From 3.13 Python also asks for extensions, such as key usage, that the usual recipe for one's own authority
        # leaves out. Signatures, dates and the broker's name are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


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
            _tls_context(options).wrap_socket(plain, server_hostname=broker.host) as secure,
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


def refusal(broker: Broker, reason: Any, credentials: str = CREDENTIALS) -> str:
    hints = {0x84: "try --mqtt3", 0x85: "choose another --client-id"}
    hint = hints.get(reason.value, f"check {credentials}_USERNAME and {credentials}_PASSWORD")
    return f"{broker} refused the connection ({reason})" + (f": {hint}" if reason.value in FINAL_REFUSALS else "")
