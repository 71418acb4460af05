"""Requests to Prometheus, Alertmanager and webhooks. TLS is verified, and no redirect is followed.

No message shows more of an address than its host and port, since the rest may be a secret.
"""

import http.client
import math
import os
import re
import ssl
from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlencode, urlsplit

from streamtrack.adapters.live.settings import Table
from streamtrack.errors import InputError
from streamtrack.version import __version__

FIRST_WAIT, LONGEST_WAIT = 0.5, 15.0  # seconds between two tries: a server that is back is soon noticed
PLAIN_TEXT = re.compile(r"[!-~]+")  # what a header and an address can hold


class RequestError(Exception):
    """`status` is 0 if no answer came. `untrusted` says that the server's certificate was the cause."""

    def __init__(self, message: str, status: int = 0, untrusted: bool = False) -> None:
        super().__init__(message)
        self.status, self.untrusted = status, untrusted


class Answer(NamedTuple):
    status: int
    body: bytes
    date: float  # by the server's clock, in seconds since 1970; infinite if it does not say


@dataclass(frozen=True)
class Secret:
    """Where a secret is kept. It is read each time that it is needed, so it can be replaced while we run."""

    variable: str | None = None
    file: Path | None = None

    @classmethod
    def of(cls, table: Table, name: str) -> Self | None:
        variable, file = table.get(f"{name}_env", str), table.file(f"{name}_file")
        if name in table.values:
            table.get(name, type(table.values[name]))
            table.fault(name, f"a {name} does not belong in this file: give {name}_env or {name}_file")
        if variable is None and file is None:
            return None
        with table.at(f"{name}_file" if file else f"{name}_env"):
            cls(variable, file).read()
        return cls(variable, file)

    def read(self) -> str:
        try:
            text = self.file.read_text("utf-8-sig").strip() if self.file else os.environ.get(self.variable or "", "")
            text.encode()
        except OSError as error:
            raise InputError(f"{self.file} cannot be read: {error.strerror}") from None
        except ValueError:
            raise InputError(f"{self.file or 'the variable'} is not UTF-8 text") from None
        if not text:  # the variable is not named, as someone may have put the secret itself there
            raise InputError(f"{self.file} is empty" if self.file else "the environment variable is not set")
        return text


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    token: Secret | None = None
    username: str | None = None
    password: Secret | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    timeout: float = 10.0  # seconds

    @classmethod
    def of(cls, table: Table, name: str, timeout: float) -> Self:
        """From the setting that holds its address, and those beside it."""
        login = Secret.of(table, "token"), table.get("username", str), Secret.of(table, "password")
        files = table.file("ca_file"), table.file("cert_file")
        endpoint = cls(table.get(name, str, default=""), *login, *files, min(table.seconds("timeout", timeout), 3600))
        with table.at(name):
            endpoint.check()
        return endpoint

    def check(self) -> None:
        try:
            parts = urlsplit(self.url)
            if not (parts.scheme in ("http", "https") and parts.hostname and PLAIN_TEXT.fullmatch(self.url)):
                raise ValueError
            parts.hostname.encode("idna"), parts.port
        except ValueError:
            raise InputError("an address is http://HOST[:PORT][/PATH] or https://..., without spaces") from None
        if "@" in parts.netloc:
            raise InputError("credentials come from the environment or a file, and are refused in an address")
        if self.password and not self.username:
            raise InputError("a password needs a username")
        if parts.scheme == "http" and (self.ca_file or self.cert_file):
            raise InputError("--ca-file and --cert-file need an address with https://")
        self._tls  # noqa: B018

    def __str__(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}"

    def post(self, path: str, body: bytes, headers: dict[str, str], most: int = 4096) -> Answer:
        """The answer, cut after one byte more than `most`. `path` is added to that of the address."""
        parts = urlsplit(self.url)
        target = (parts.path.rstrip("/") + path if path else parts.path or "/") + f"?{parts.query}" * bool(parts.query)
        try:
            headers = {"User-Agent": f"streamtrack/{__version__}"} | self._authorization() | headers
            connection = (
                http.client.HTTPSConnection(parts.netloc, timeout=self.timeout, context=self._tls)
                if self._tls
                else http.client.HTTPConnection(parts.netloc, timeout=self.timeout)
            )
            with closing(connection):
                connection.request("POST", target, body, headers)
                with connection.getresponse() as response:
                    date = parsedate_tz(response.getheader("Date", ""))
                    answer = Answer(response.status, response.read(most + 1), mktime_tz(date) if date else math.inf)
        except ssl.SSLCertVerificationError as error:
            problem = f"has a certificate that is not trusted ({error.verify_message}): see --ca-file"
            raise RequestError(f"{self} {problem}", untrusted=True) from None
        except TimeoutError:
            raise RequestError(f"{self} did not answer in time", http.HTTPStatus.GATEWAY_TIMEOUT) from None
        except (OSError, OverflowError, http.client.HTTPException) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise RequestError(f"{self} cannot be reached ({reason})") from None
        except InputError as error:
            raise RequestError(f"the credentials for {self}: {error}", http.HTTPStatus.UNAUTHORIZED) from None
        return answer

    def refusal(self, status: int) -> RequestError:
        hint = {401: ": check the credentials", 403: ": check the credentials", 404: ": check the address"}.get(status)
        hint = ", a redirect, which is never followed: give the final address" if 300 <= status < 400 else hint
        return RequestError(f"{self} answered with status {status}{hint or ''}", status)

    def _authorization(self) -> dict[str, str]:
        if self.token:
            if not PLAIN_TEXT.fullmatch(token := self.token.read()):
                raise InputError("a token is one word of ASCII")
            return {"Authorization": f"Bearer {token}"}
        if self.username:
            login = f"{self.username}:{self.password.read() if self.password else ''}"
            return {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
        return {}

    @cached_property
    def _tls(self) -> ssl.SSLContext | None:
        return tls_context(self.ca_file, self.cert_file) if urlsplit(self.url).scheme == "https" else None


def wait_after(failures: int) -> float:
    """The seconds until the next try, which double with each failure in a row."""
    return float(min(FIRST_WAIT * 2 ** min(failures, 64), LONGEST_WAIT))


def tls_context(ca_file: Path | None, cert_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if cert_file:
            context.load_cert_chain(cert_file)
    except OSError as error:
        raise InputError(f"--ca-file or --cert-file cannot be read: {error.strerror}") from None
    if ca_file:
        # From 3.13 Python also asks for extensions, such as key usage, that the usual recipe for one's own authority
        # leaves out. Signatures, dates and the server's name are checked all the same.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def series_url(page: str, event: dict[str, Any]) -> str:
    """Where the page shows an event's series. `source`, `key` and `labels` are all that it needs."""
    place = {"source": event["source"], "field": event["labels"].get("field"), "key": event["key"]}
    return f"{page.rstrip('/')}/series?{urlencode({name: text for name, text in place.items() if text is not None})}"
