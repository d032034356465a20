"""Who may speak to the workbench: its own page, in a browser that was given the token."""

import secrets
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    # The framework compiles its templates in the page. Nothing may be loaded or sent elsewhere.
    "content-security-policy": "default-src 'self'; img-src 'self' data:; "
    "script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def _new_token() -> str:
    return secrets.token_urlsafe(32)


def _is_same(given: str | None, token: str) -> bool:
    return bool(token) and secrets.compare_digest((given or "").encode(), token.encode())


@dataclass
class Guard:
    app: ASGIApp
    port: int
    token: str = field(default_factory=_new_token)
    # Other users of the machine can read the command that starts a browser. This one works once.
    launch_token: str = field(default_factory=_new_token)

    def address(self, token: str) -> str:
        return f"http://127.0.0.1:{self.port}/?token={token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        request, cookie = HTTPConnection(scope), f"paratope-{self.port}"
        if not self._is_from_here(request):
            return await _refuse("Only the workbench's own page may ask.", scope, receive, send)
        given = request.query_params.get("token")
        is_new = _is_same(given, self.token) or _is_same(given, self.launch_token)
        if _is_same(given, self.launch_token):
            self.launch_token = ""
        if not (is_new or _is_same(request.cookies.get(cookie), self.token)):
            advice = "Open the address that `paratope app` printed, with its token."
            return await _refuse(advice, scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                if is_new:
                    value = f"{cookie}={self.token}; HttpOnly; SameSite=Strict; Path=/"
                    headers.append("set-cookie", value)
                    headers["cache-control"] = "no-store"
            await send(message)

        return await self.app(scope, receive, send_with_headers)

    def _is_from_here(self, request: HTTPConnection) -> bool:
        """Another host name may be a stranger's, which has been pointed at this machine."""
        headers, port = request.headers, "" if self.port == 80 else f":{self.port}"
        host = headers.get("host")
        return (
            host in (f"127.0.0.1{port}", f"localhost{port}")
            and headers.get("origin") in (None, f"http://{host}")
            and headers.get("sec-fetch-site") in (None, "none", "same-origin")
        )


async def _refuse(reason: str, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":  # Closed before its handshake, it gets the status 403 too.
        await send({"type": "websocket.close"})
    else:
        await PlainTextResponse(reason, 403)(scope, receive, send)
