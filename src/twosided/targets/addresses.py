"""URLs: whether they can work, where they lead, and which parts of them are secret."""

import re
from ipaddress import ip_address
from urllib.parse import SplitResult, unquote, urlsplit

from twosided.errors import InputError

SECRET_NAME = re.compile(
    r"key(?!-provider)|token|secret|passw|pwd|auth|sig|credential|session|cookie|jwt|^code$", re.I
)
"""Matches the name of a header or a query parameter whose value is probably a credential."""

_USER_INFO = re.compile(r"^((?:[a-z][a-z0-9+.-]*://)?)[^/?#]*@", re.I)
_PARAMETER = re.compile(r"(?<=[?&;])([^=&;#?]*)=([^&;#]*)")


def public_url(url: str) -> str:
    """The URL without its user info and the values of secret-looking query parameters."""
    bare = _USER_INFO.sub(r"\1", url.strip()).partition("#")[0]
    return _PARAMETER.sub(lambda m: f"{m[1]}=***" if SECRET_NAME.search(unquote(m[1])) else m[0], bare)


def secrets_in(url: str) -> list[str]:
    """What `public_url` hides, both as written and as a server would read it."""
    parts = urlsplit(url)
    found = [value for name, value in _PARAMETER.findall(url) if SECRET_NAME.search(unquote(name))]
    found.append(parts.password or parts.username or "")
    return [form for value in found if value for form in (value, unquote(value))]


def parse_url(url: str, source: str) -> SplitResult:
    """Split a URL that requests can go to. An error never quotes it, since it can hold a key."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and host_of(parts).encode("idna")
    except ValueError:
        usable = False
    if not usable or " " in url or "\\" in parts.netloc or not url.isprintable():
        raise InputError(
            f"{source} is not a valid http:// or https:// URL. Write it like http://localhost:8000/v1."
        )
    return parts._replace(fragment="")


def host_of(url: SplitResult) -> str:
    return (url.hostname or "").rstrip(".")


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
