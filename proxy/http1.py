"""uvicorn's HTTP/1.1 protocol, for clients that offer an upgrade to HTTP/2."""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_OFFER = re.compile(rb"\r\nupgrade:[ \t]*h2c[ \t]*(?=\r\n)", re.IGNORECASE)


class Http1(HttpToolsProtocol):
    """Java's HTTP client makes the offer by default, and httptools then drops the body."""

    def data_received(self, data: bytes) -> None:
        if self.cycle is None or self.cycle.response_complete:
            offer = _OFFER.search(data, 0, data.find(b"\r\n\r\n") + 2)
            if offer:
                data = data[: offer.start()] + data[offer.end() :]
        super().data_received(data)
