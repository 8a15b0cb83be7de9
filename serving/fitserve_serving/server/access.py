"""Who may call: the API key or, without one, callers who are not a web page from another site."""

import hashlib
import hmac
import ipaddress
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

from fitserve_core.errors import AuthError, InputError


class KeyCheck:
    def __init__(self, api_key: str) -> None:
        self._digest = _digest(api_key)

    def __call__(self, authorization: str) -> None:
        scheme, _, key = authorization.partition(" ")
        if not (hmac.compare_digest(_digest(key.strip()), self._digest) and scheme.lower() == "bearer"):
            raise AuthError("this server needs its API key, as `Authorization: Bearer KEY` (set FITSERVE_API_KEY)")


def _digest(key: str) -> bytes:
    """Digests have one length, so comparing them does not show the key's."""
    return hashlib.sha256(key.encode(errors="replace")).digest()


@lru_cache(maxsize=64)
def check_site(host: str, origin: str | None, allowed: Collection[str]) -> None:
    """Refuse a page from another site, also one whose name has been pointed at this machine."""
    if not _is_ours(host, allowed):
        raise InputError(
            f"without an API key this server does not answer to the name {host[:80]!r}; "
            "start it with --allow-host NAME, or set FITSERVE_API_KEY"
        )
    if origin is not None and origin.partition("://")[2] != host:
        raise InputError("without an API key this server does not answer pages from another site")


def _is_ours(host: str, allowed: Collection[str]) -> bool:
    """Nobody outside can own an address, or a name without a dot."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if "." in name and name not in allowed and not name.endswith(".localhost"):
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
