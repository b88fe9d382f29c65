"""Who may see the page, and who may write to it."""

import hmac
import ipaddress
import os
import re
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plankwatch.errors import PlankwatchError

_MOST_BODY_BYTES = 16_000
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d+)?", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_path(database: Path) -> Path:
    return database.with_name(f"{database.name}.token")


def lasting_token(path: Path) -> str:
    """The token in the file, which is made if need be. Only its owner can read it."""
    with open(path, "a+", encoding="utf-8-sig", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.seek(0)
        token = file.read().strip()
    if not token:
        path.write_text((token := secrets.token_urlsafe(12)) + "\n")
    if not re.fullmatch(r"[\w-]{12,}", token, re.ASCII):
        raise PlankwatchError(f"{path} must hold 12 or more letters or digits. Delete it to get a new token.")
    return token


class Guard:
    """Refuses other sites' pages, names that are not ours (DNS rebinding), and any write without the token."""

    def __init__(self, app: ASGIApp, token: str, names: Sequence[str], *, is_open: bool) -> None:
        self._app = app
        self._token = f"Bearer {token}".encode()
        own = socket.gethostname()
        self._names = {name.lower() for name in ("localhost", *names, *((own, f"{own}.local") if is_open else ()))}
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache")
            await send(message)

        refusal = self._refusal(scope["method"], scope["path"], Headers(scope=scope))
        await (PlainTextResponse(refusal[1], refusal[0]) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 403, "This is not one of the daemon's names. Use its IP address, or add the name to `http_names`."
        is_link = method == "GET" and path == "/"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link
        if foreign or headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return 403, "Other sites cannot use this page."
        if method not in ("GET", "HEAD"):
            if not hmac.compare_digest(headers.get("authorization", "").encode(), self._token):
                return 401, "That is not the token. Ask the scientist on watch for it."
            length = headers.get("content-length", "")
            if "transfer-encoding" in headers or (length and int(length) > _MOST_BODY_BYTES):
                return 413, f"A request needs a stated length of at most {_MOST_BODY_BYTES:,} bytes."
        return None

    def _is_ours(self, host: str) -> bool:
        if not (match := _HOST.fullmatch(host)):
            return False
        try:
            return ipaddress.ip_address(match[1] or match[2]).is_loopback or self._is_open
        except ValueError:
            return match[2] in self._names
