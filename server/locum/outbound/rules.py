"""Which URLs and addresses may be reached. Nothing here touches DNS or the network."""

import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from yarl import URL

from locum.domain.errors import LocumError, SetupError

Address = IPv4Address | IPv6Address

_LOOPBACK = (ip_address("127.0.0.1"), ip_address("::1"))
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` lets these through, on some or all of the Python versions that we support.
_NOT_PUBLIC = (
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("192.0.0.0/24"),  # protocol assignments, and Oracle Cloud's metadata
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("3fff::/20"),  # documentation
)
_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*", re.ASCII)
_ENTRY = re.compile(r"(?:\[(?P<bracketed>.+)\]|(?P<plain>[^:]+))(?::(?P<port>[0-9]{1,5}))?")


class FetchRefused(LocumError):
    """The URL is one that Locum will not request."""

    @classmethod
    def not_public(cls, host: str, port: int) -> "FetchRefused":
        entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return cls(
            f"'{host}' is a loopback, private or otherwise non-public address. "
            f"To allow it, add '{entry}' to LOCUM_ALLOW_HOSTS on the server."
        )

    @classmethod
    def unusable(cls, cause: str) -> "FetchRefused":
        return cls(f"{cause} Locum fetches http and https URLs of public hosts and of LOCUM_ALLOW_HOSTS.")


@dataclass(frozen=True)
class Allowance:
    """One entry of LOCUM_ALLOW_HOSTS. Without a port it covers every port."""

    target: str | IPv4Network | IPv6Network
    port: int | None

    def covers(self, host: str, address: Address, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.target, str):
            return self.target == host.rstrip(".")
        return address in self.target or _unmapped(address) in self.target


def parse_allowance(entry: str) -> Allowance:
    match = _ENTRY.fullmatch(entry.strip())
    # What does not match can still be a bare IPv6 address or range.
    host = (match["bracketed"] or match["plain"]) if match else entry.strip()
    port = int(match["port"]) if match and match["port"] else None
    if port is None or 0 < port < 65536:
        with suppress(ValueError):
            return Allowance(ip_network(host), port)
        with suppress(ValueError):
            name = (URL.build(host=host).raw_host or "").rstrip(".")
            if _NAME.fullmatch(name) and not name.rpartition(".")[2].isdigit():
                return Allowance(name, port)
    raise SetupError(
        f"LOCUM_ALLOW_HOSTS has a malformed entry: {entry!r}. Write a name, an address or a range, "
        "with or without a port: wiki.internal, 10.0.0.5:8080, [fd00::1]:8080, 192.168.0.0/16."
    )


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if carried := address.ipv4_mapped or address.sixtofour:
            return is_public(carried)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in n for n in _NOT_PUBLIC)


def may_connect(host: str, address: Address, port: int, allowances: Sequence[Allowance]) -> bool:
    return is_public(address) or any(allowance.covers(host, address, port) for allowance in allowances)


def checked_url(given: str | URL, allowances: Sequence[Allowance]) -> URL:
    """Refuse what the URL alone gives away. A name's addresses must still pass `may_connect`."""
    try:
        url = URL(given.strip()) if isinstance(given, str) else given
        host, port = url.raw_host, url.port
    except (ValueError, IndexError):
        raise FetchRefused.unusable("The URL is malformed.") from None
    if url.scheme not in ("http", "https"):
        raise FetchRefused.unusable("The URL does not start with http:// or https://.")
    if not host or not port or not (_literal_address(host) or _NAME.fullmatch(host.removesuffix("."))):
        raise FetchRefused.unusable("The URL has no valid host and port.")

    known: Sequence[Address] = ()
    if address := _literal_address(host):
        # In one spelling, so that the socket cannot read the address differently than we did.
        host, known = str(address), [address]
        url = url.with_host(host)
    elif f".{host}".rstrip(".").endswith(".localhost"):
        known = _LOOPBACK
    if known and not any(may_connect(host, address, port, allowances) for address in known):
        raise FetchRefused.not_public(host, port)
    return url


def same_origin(first: URL, second: URL) -> bool:
    return (first.scheme, first.raw_host, first.port) == (second.scheme, second.raw_host, second.port)


def is_within(url: URL, domains: Sequence[str]) -> bool:
    """A domain covers its subdomains, and an empty list covers everything."""
    spellings = [f".{host}".lower().rstrip(".") for host in (url.host, url.raw_host) if host]
    return not domains or any(host.endswith(f".{domain.lower()}") for host in spellings for domain in domains)


def _literal_address(host: str) -> Address | None:
    with suppress(ValueError):
        return ip_address(host)
    # The C library also reads 127.1, 0x7f.0.0.1, 0177.0.0.1 and 2130706433 as addresses.
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def _unmapped(address: Address) -> Address:
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
