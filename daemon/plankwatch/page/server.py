"""The HTTP socket, and the thread that serves it."""

import errno
import ipaddress
import secrets
import socket
import threading
from collections.abc import Sequence
from urllib.parse import urlsplit

import structlog
import uvicorn
from starlette.types import Receive, Scope, Send

from plankwatch.alarms import Alarms
from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_HTTP, SILENT_PEER_S
from plankwatch.page.api import Api
from plankwatch.page.guard import Guard, lasting_token, token_path

log = structlog.get_logger()
_RETRY_S = 1.0


class PortNotFreeError(PlankwatchError):
    """It may be later."""


class PageServer:
    """On loopback, the page is given its token. Once it is open to others, the token is kept in a file.

    If `patient`, a port that is in use or an address that is not up yet is an alarm, and is tried again.
    """

    def __init__(self, address: str, names: Sequence[str], api: Api, alarms: Alarms, *, patient: bool) -> None:
        self.url: str | None = None
        self._address = address
        self._alarms = alarms
        self._socket: socket.socket | None = None
        host, _ = _host_and_port(address)
        is_open = not _is_loopback(host) or bool(names)  # A name on loopback means a proxy.
        token = lasting_token(token_path(api.database.path)) if is_open else secrets.token_urlsafe()
        if is_open:
            log.info(f"The page is view-only. The token that unlocks it is in {token_path(api.database.path)}")
        self._free_token = None if is_open else token
        self._guard = Guard(self._route, token, [*names, host], is_open=is_open)
        self.show(api)
        self._listen(patient=patient)

    def show(self, api: Api) -> None:
        self._app = api.app(self._free_token)

    def run(self, stop: threading.Event) -> None:
        while not self._socket:
            if stop.wait(_RETRY_S):
                return
            self._listen(patient=True)
        config = uvicorn.Config(
            self._guard,
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=500,
            timeout_graceful_shutdown=2,
        )
        server = uvicorn.Server(config)

        def stop_server() -> None:
            stop.wait()
            server.should_exit = True

        threading.Thread(target=stop_server, daemon=True).start()
        server.run([self._socket])

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def _listen(self, *, patient: bool) -> None:
        try:
            self._socket = listen(self._address)
        except PortNotFreeError as error:
            if not patient:
                raise
            self._alarms.set("page", str(error))
            return
        self._alarms.set("page", None)
        host, port = self._socket.getsockname()[:2]
        bound = ipaddress.ip_address(host)
        shown = socket.gethostname() if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
        self.url = f"http://{shown}:{port}/"


def listen(address: str) -> socket.socket:
    host, port = _host_and_port(address)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            advice = "The port is in use. Is another Plankwatch running? Choose another with --http"
            raise PortNotFreeError(f"Cannot serve the page on {address}. {advice}, or `off`.") from error
        kind = PortNotFreeError if error.errno == errno.EADDRNOTAVAIL else PlankwatchError
        raise kind(_not_an_address(address)) from error
    # Connections inherit these. Tablets that were switched off, or have stopped reading, would use them all up.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, SILENT_PEER_S)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENT_PEER_S * 1000)
    return listener


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or parts.port is None:
            raise ValueError
    except ValueError as error:
        raise PlankwatchError(_not_an_address(address)) from error
    return "0.0.0.0" if parts.hostname == "*" else parts.hostname, parts.port


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _not_an_address(address: str) -> str:
    return (
        f"Cannot serve the page on {address}. "
        f"Give --http an address of this computer and a port, like {DEFAULT_HTTP}, or `off`."
    )
