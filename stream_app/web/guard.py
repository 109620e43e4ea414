"""Who may ask what. With tokens, whoever has one; without, any program on this machine but a page of another site."""

import re
import socket
from collections.abc import Mapping
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from typing import Literal, NamedTuple

from stream_app.errors import CooccurError
from stream_app.web.protocol import Tokens

# A static file holds no data, so a link on any site may open it. A probe needs no token.
Access = Literal["static", "probe", "read", "write"]

_BOTH = "COOCCUR_READ_TOKEN and COOCCUR_WRITE_TOKEN"
_HOST_HEADER = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:.]+)\]|(?P<plain>[^:\[\]]+))(?::\d*)?")


class Refusal(NamedTuple):
    cause: str
    status: int


_NO_TOKEN = Refusal("this needs a token: send Authorization: Bearer TOKEN, or set COOCCUR_READ_TOKEN", 401)
_NO_WRITE_TOKEN = Refusal(
    "this needs the write token: send Authorization: Bearer TOKEN, or set COOCCUR_WRITE_TOKEN", 401
)
_WRONG_TOKEN = Refusal("the token is not one of this server's", 401)
_READ_ONLY = Refusal("this needs the write token (COOCCUR_WRITE_TOKEN), and the read token was sent", 403)
_OTHER_HOST = Refusal(f"without tokens, this server answers only as localhost; for another name, set {_BOTH}", 403)
_OTHER_SITE = Refusal("a page of another site cannot use this server; enter the address yourself", 403)


def check_exposure(host: str) -> Tokens:
    """The server's tokens, if it is safe to listen on `host` with them."""
    tokens = Tokens.from_environment()
    if not any(tokens):
        if not _is_loopback(host):
            raise CooccurError(
                f"--host {host or repr(host)} can be reached from other machines, so set {_BOTH} "
                "(make each with: openssl rand -hex 24)"
            )
    elif not all(tokens):
        raise CooccurError(
            f"a server needs both {_BOTH}, and the {'write' if tokens.read else 'read'} token is not set"
        )
    elif tokens.read == tokens.write:
        raise CooccurError(f"{_BOTH} must differ, or whoever can read could also write")
    elif not re.fullmatch("[!-~]+", f"{tokens.read}{tokens.write}"):
        raise CooccurError(f"{_BOTH} travel in a header, so they must be ASCII with no spaces")
    return tokens


def _is_loopback(host: str) -> bool:
    try:
        return bool(host) and all(ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except (OSError, UnicodeError):
        raise CooccurError(f"--host {host} is neither an address nor a name that resolves") from None


class Guard:
    def __init__(self, host: str) -> None:
        tokens = check_exposure(host)
        self._read, self._write = ((token or "").encode() for token in tokens)
        self._host = host.lower()
        # A browser never adds a bearer token by itself, so with tokens it does not matter which site asks.
        self.refusal = self._by_token if any(tokens) else self._by_site

    def _by_token(self, access: Access, headers: Mapping[str, str]) -> Refusal | None:
        if access == "static" or access == "probe":
            return None
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return _NO_TOKEN if access == "read" else _NO_WRITE_TOKEN
        sent = token.strip().encode(errors="replace")
        if compare_digest(sent, self._read):
            return None if access == "read" else _READ_ONLY
        return None if compare_digest(sent, self._write) else _WRONG_TOKEN

    def _by_site(self, access: Access, headers: Mapping[str, str]) -> Refusal | None:
        # A site that points its own name at 127.0.0.1 is same-origin to the browser. Only Host gives it away.
        host = headers.get("Host", "localhost")
        if not _names_this_machine(host, self._host):
            return _OTHER_HOST
        if access == "static":
            return None
        # The browser's own verdict comes first, as it still holds behind a proxy that rewrites Host.
        if (site := headers.get("Sec-Fetch-Site")) is not None:
            return None if site == "same-origin" or site == "none" else _OTHER_SITE
        origin = headers.get("Origin")
        return None if origin is None or origin.partition("://")[2] == host else _OTHER_SITE


@lru_cache(16)
def _names_this_machine(header: str, listening_on: str) -> bool:
    if not (match := _HOST_HEADER.fullmatch(header.lower())):
        return False
    name = match["bracketed"] or match["plain"]
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name in ("localhost", listening_on)
