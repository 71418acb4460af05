"""Each event as one JSON object in one POST, in order and at least once."""

import hmac
import json
from dataclasses import dataclass

from streamtrack.adapters.live.courier import Courier, Parcel
from streamtrack.adapters.live.settings import Table
from streamtrack.adapters.live.sinks import Outlet, Sink, SinkSettings
from streamtrack.adapters.live.web import Endpoint, Secret, series_url
from streamtrack.adapters.records import Record, event_id, to_json
from streamtrack.errors import InputError

TIMEOUT = 10.0
PAGE = 1000


@dataclass(frozen=True)
class WebhookSettings(SinkSettings):
    endpoint: Endpoint
    secret: Secret | None = None  # that signs each body

    @property
    def cursor(self) -> str:
        return f"webhook {event_id(self.endpoint.url)}"  # the address may itself be a secret

    def open(self, outlet: Outlet) -> Sink:
        return Webhook(self, outlet)


def read(table: Table) -> WebhookSettings:
    return WebhookSettings(Endpoint.of(table, "webhook", TIMEOUT), Secret.of(table, "secret"))


class Webhook(Courier):
    def __init__(self, settings: WebhookSettings, outlet: Outlet) -> None:
        super().__init__("webhook", settings.cursor, settings.endpoint, outlet)
        self.secret = settings.secret
        self._page: list[tuple[int, Record]] = []

    def parcel(self) -> Parcel | None:
        handed = self.ledger.handed
        self._page = [each for each in self._page if each[0] > handed[self.cursor]]
        while self.waiting and not self._page:
            self._page, last = self.news(handed[self.cursor], PAGE)
            handed[self.cursor] = self._page[0][0] - 1 if self._page else last
        if not self._page:
            return None
        number, event = self._page[0][0], json.loads(self._page[0][1].line)
        body = to_json(event | ({"url": series_url(self.page_url, event)} if self.page_url else {})).encode()
        headers = {"Idempotency-Key": event["id"]}
        try:
            if self.secret:
                signature = hmac.digest(self.secret.read().encode(), body, "sha256").hex()
                headers["X-Streamtrack-Signature"] = f"sha256={signature}"
        except InputError as error:
            self.fail(f"its secret: {error}")
            return None
        return Parcel("", body, headers, number)
