"""Serving the workbench on the loopback address."""

import contextlib
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from pathlib import Path, PureWindowsPath

import uvicorn
from fastapi import FastAPI, Request, Response
from nicegui import ui

from paratope.app.guard import Guard
from paratope.app.session import Session
from paratope.app.views.page import build_page
from paratope.cli.terminal import note, say
from paratope.data.table import MAX_BYTES
from paratope.errors import InputError
from paratope.saving.files import check_size, read_bytes

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M1 14C9 14 7 2 15 2" '
    'fill="none" stroke="#0b62b0" stroke-width="2.5"/></svg>'
)
_RECONNECT_SECONDS = 30.0


def serve(file: Path | None, port: int, opens_browser: bool) -> None:
    first = (str(file), read_bytes(file, MAX_BYTES)) if file else None
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(f"Cannot listen on the port {port}: {error.strerror}.") from error
    guard = Guard(_application(Session(), first), listener.getsockname()[1])
    say(guard.address(guard.token))
    note("The workbench is at that address until you press Ctrl-C here. Save your work first.")
    if opens_browser:  # Some browsers do not return until they are closed.
        address = guard.address(guard.launch_token)
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    config = uvicorn.Config(guard, log_level="warning", timeout_graceful_shutdown=1)
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _application(session: Session, first: tuple[str, bytes] | None) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        if first:
            await session.open(*first)
        yield
        session.stop()

    application = FastAPI(lifespan=lifespan, openapi_url=None)

    @application.post("/open")
    async def receive_file(request: Request, name: str) -> Response:
        """The page's script sends what was dropped, pasted or chosen."""
        name, data = PureWindowsPath(name).name[:200] or "table", bytearray()
        try:
            check_size(name, int(request.headers.get("content-length", 0)), MAX_BYTES)
            async for chunk in request.stream():
                data += chunk
                check_size(name, len(data), MAX_BYTES)
        except InputError as error:
            session.refuse_file(str(error))
            return Response(status_code=413)
        await session.open(name, bytes(data))
        return Response(status_code=204)

    ui.run_with(
        application,
        root=lambda: build_page(session),
        title="Paratope",
        favicon=_ICON,
        language="en-US",
        binding_refresh_interval=None,
        reconnect_timeout=_RECONNECT_SECONDS,
        gzip_middleware_factory=None,
        tailwind=False,
        show_welcome_message=False,
    )
    return application
