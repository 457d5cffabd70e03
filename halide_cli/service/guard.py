"""What a request must pass before any route sees it: the token, and the limit on its size."""

import hmac
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from halide_cli.service.access import TOKEN_VARIABLE, is_loopback

MAX_BODY_BYTES = 1_000_000
_TOO_LARGE = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes. Send one choice at a time."


class RequestGuard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refusal(Headers(scope=scope)):
            return await refusal(scope, receive, send)
        size = 0

        async def limited() -> Message:
            """A chunked body states no length, so it is counted as it comes."""
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > MAX_BODY_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        # Routes match the path as it was sent, so that no id can be taken for a part of a route.
        path = scope["raw_path"].decode("latin-1")
        return await self._app({**scope, "path": path}, limited, send)

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if self._token is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            right = hmac.compare_digest(given.encode(), self._token.encode())
            if not (right and scheme.lower() == "bearer"):
                detail = "Send the server's token, as `Authorization: Bearer TOKEN`."
                return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        elif not _from_this_machine(headers.get("host", "localhost"), headers.get("origin")):
            # Otherwise a proxy, or a web page open on this machine, would undo the loopback rule.
            detail = (
                "Without a token, the Host and Origin headers must name loopback, such as "
                f"127.0.0.1. Start the server with {TOKEN_VARIABLE} set."
            )
            return JSONResponse({"detail": detail}, 403)
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return JSONResponse({"detail": _TOO_LARGE}, 413)
        return None


@lru_cache(maxsize=16)
def _from_this_machine(host: str, origin: str | None) -> bool:
    try:
        return all(
            is_loopback(urlsplit(url).hostname) for url in filter(None, [f"//{host}", origin])
        )
    except ValueError:
        return False
