"""A relay on uvicorn and aiohttp that parses and records nothing, for scale."""

import sys

import aiohttp
import uvicorn
import uvloop

from proxy.server import tune_process


async def serve(port, url):
    async def app(scope, receive, send):
        pieces, more = [], True
        while more:
            event = await receive()
            pieces.append(event["body"])
            more = event["more_body"]
        headers = [(name.decode(), value.decode()) for name, value in scope["headers"]]
        async with session.post(url, data=b"".join(pieces), headers=headers) as reply:
            start = {"status": reply.status, "headers": reply.raw_headers}
            await send({"type": "http.response.start", **start})
            async for chunk in reply.content.iter_any():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})

    tune_process()
    quiet = {"lifespan": "off", "access_log": False, "proxy_headers": False}
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        await uvicorn.Server(uvicorn.Config(app, port=port, **quiet)).serve()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), f"{sys.argv[2]}/chat/completions"))
