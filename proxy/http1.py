"""uvicorn's faster HTTP/1.1 protocol, made to work with Java's HTTP client.

That client offers `Upgrade: h2c` on every request, and httptools then drops the request's body.
uvicorn's other protocol, h11, keeps it, but costs far more CPU. So the offer is taken out before
httptools sees it, using only methods of `asyncio.Protocol`.
"""

import asyncio
import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_HEAD_WITH_OFFER = re.compile(
    rb"([A-Z]{3,7} \S++ HTTP/1\.1\r\n(?:[^\r\n]++\r\n)*?)(?i:upgrade:[ \t]*h2c[ \t]*\r\n)"
)


class Http1(HttpToolsProtocol):
    accepted = 0  # the connections that this worker has accepted

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        Http1.accepted += 1
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if head := _HEAD_WITH_OFFER.match(data):
            data = head[1] + data[head.end() :]
        super().data_received(data)
