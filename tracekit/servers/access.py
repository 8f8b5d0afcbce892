"""Where a server listens, and who may talk to it."""

import base64
import hmac
import importlib.util
import ipaddress
import os
import re
import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from tracekit.errors import TracekitError

TOKEN = "TRACEKIT_TOKEN"


class RequestError(Exception):
    """An HTTP status, and a text that tells the sender what is wrong with the request."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def require_server() -> None:
    require_extra("the receiver", "serve", {"aiohttp": "aiohttp", "grpc": "grpcio"})


def require_extra(server: str, extra: str, packages_by_module: Mapping[str, str]) -> None:
    for module, package in packages_by_module.items():
        if importlib.util.find_spec(module) is None:
            fix = f"install it from tracekit's source folder: pip install '.[{extra}]'"
            raise TracekitError(f"{server} needs {package}, which comes with the `{extra}` extra; {fix}")


def actor_tokens(actors: Iterable[str]) -> dict[str, str]:
    """Each actor's token, from the environment. That of `senior-engineer` is in TRACEKIT_TOKEN_SENIOR_ENGINEER."""
    tokens, taken = {}, {os.environ.get(TOKEN)}
    for actor in dict.fromkeys(actors):
        variable = f"{TOKEN}_{re.sub(r'[^A-Z0-9]', '_', actor.upper())}"
        if not (token := os.environ.get(variable)) or token in taken:
            cause = f"--actor {actor} has no token of its own, and over HTTP a token says who is calling"
            raise TracekitError(f"{cause}; set {variable} to a secret that only this agent sends")
        tokens[actor] = token
        taken.add(token)
    return tokens


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class AccessPolicy:
    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = None
    actors: Mapping[str, str] = field(default_factory=dict)
    """The actors that have a token of their own, each with it."""

    def open(self, flag: str = "--port") -> socket.socket:
        if not (self.token or self.actors) and not is_loopback(self.host):
            raise TracekitError(f"--host {self.host} lets other machines in; set {TOKEN} to a secret that they send")
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            fix = f"choose another --host or {flag}; {flag} 0 takes a free one"
            raise TracekitError(f"cannot listen on {self.host}:{self.port}: {cause}; {fix}") from None

    def url(self, listener: socket.socket) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{listener.getsockname()[1]}"

    def check(self, headers: Mapping[str, str]) -> None:
        """Any web page can make a browser call a loopback address, so Host and Origin are checked too."""
        host = headers.get("Host", "")
        if is_loopback(self.host) and not is_loopback(_name_in(host)):
            raise RequestError(403, "the Host header names another machine; use localhost or 127.0.0.1")
        self.check_sender(headers)

    def check_sender(self, headers: Mapping[str, str]) -> None:
        """All that gRPC needs: grpcio hides the host's name, and no browser speaks HTTP/2 without TLS."""
        host = headers.get("Host", "")
        if headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
            raise RequestError(403, "the request comes from a page of another origin; send it from a program")
        if (self.token or self.actors) and not _sends(headers, self.token) and self.actor_of(headers) is None:
            expected = "your actor's token" if self.actors else TOKEN
            raise RequestError(401, f"the token is missing or wrong; send `Authorization: Bearer` with {expected}")

    def actor_of(self, headers: Mapping[str, str]) -> str | None:
        return next((actor for actor, token in self.actors.items() if _sends(headers, token)), None)


def _sends(headers: Mapping[str, str], token: str | None) -> bool:
    return hmac.compare_digest(_secret(headers.get("Authorization", "")), os.fsencode(token)) if token else False


def _name_in(host: str) -> str:
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _secret(authorization: str) -> bytes:
    """The bearer token, or the password of basic authentication, which is all that a browser can send."""
    scheme, _, given = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return b""
    return given.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""
