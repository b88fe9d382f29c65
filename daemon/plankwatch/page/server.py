"""The HTTP socket, and the thread that serves it."""

import errno
import ipaddress
import secrets
import socket
import threading
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import uvicorn

from plankwatch.errors import PlankwatchError
from plankwatch.options import DEFAULT_HTTP
from plankwatch.page.api import Api
from plankwatch.page.guard import Guard, lasting_token, token_path


class PageServer:
    """On loopback, the page is given its token. Once it is open to others, the token is kept in a file."""

    def __init__(self, address: str, names: Sequence[str], api: Api) -> None:
        self._socket = _listen(address)
        try:
            host, port = self._socket.getsockname()[:2]
            bound = ipaddress.ip_address(host)
            is_open = not bound.is_loopback or bool(names)  # A name on loopback means a proxy.
            self.token_path: Path | None = token_path(api.database.path) if is_open else None
            token = lasting_token(self.token_path) if self.token_path else secrets.token_urlsafe()
        except BaseException:
            self.close()
            raise
        shown = socket.gethostname() if bound.is_unspecified else f"[{host}]" if bound.version == 6 else host
        self.url = f"http://{shown}:{port}/"
        own_name = urlsplit(f"//{address}").hostname or "localhost"
        self._app = Guard(api.app(None if is_open else token), token, [*names, own_name], is_open=is_open)

    def run(self, stop: threading.Event) -> None:
        config = uvicorn.Config(
            self._app,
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
        self._socket.close()


def _listen(address: str) -> socket.socket:
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or parts.port is None:
            raise ValueError
        host = "0.0.0.0" if parts.hostname == "*" else parts.hostname
        return socket.create_server((host, parts.port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (ValueError, OSError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            advice = "The port is in use. Is another Plankwatch running? Choose another with --http"
        else:
            advice = f"Give --http an address of this computer and a port, like {DEFAULT_HTTP}"
        raise PlankwatchError(f"Cannot serve the page on {address}. {advice}, or `off`.") from error
