from contextlib import suppress
from ipaddress import IPv6Address, ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st
from yarl import URL

from locum.domain.errors import SetupError
from locum.outbound.rules import (
    FetchRefused,
    checked_url,
    is_public,
    may_connect,
    parse_allowance,
    same_origin,
)

NOT_PUBLIC = """
    127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 127.0.0.1. １２７.０.０.１ 127。0。0。1 0 0.0.0.0
    10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192 168.63.129.16 198.18.0.1
    224.0.0.1 240.0.0.1 255.255.255.255 [::] [::1] [fe80::1] [fe80::1%25eth0] [fec0::1] [fd00:ec2::254]
    [ff02::1] [::ffff:127.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1]
    localhost LOCALHOST. app.localhost example.com@127.0.0.1
"""


@pytest.mark.parametrize("host", NOT_PUBLIC.split())
def test_refuses_what_is_not_public(host):
    with pytest.raises(FetchRefused, match=r"non-public.*LOCUM_ALLOW_HOSTS"):
        checked_url(f"http://{host}/", [])


@pytest.mark.parametrize(
    "host",
    ["example.com", "bücher.example", "notlocalhost", "8.8.8.8", "[2606:4700::1]", "[64:ff9b::808:808]"],
)
def test_accepts_public_hosts(host):
    assert checked_url(f"https://{host}/a?b=c", []) == URL(f"https://{host}/a?b=c")


@pytest.mark.parametrize(
    "url",
    [
        "",
        "a.png",
        "file:///a",
        "ftp://a/",
        "http://",
        "http://a:0",
        "http://a:99999",
        "http://[::1",
        "http://a\0b/",
    ],
)
def test_refuses_unusable_urls(url):
    with pytest.raises(FetchRefused, match="http and https"):
        checked_url(url, [])


@pytest.mark.parametrize(
    ("entry", "host", "address", "port", "allowed"),
    [
        ("Wiki.Internal", "wiki.internal.", "10.0.0.1", 80, True),
        ("wiki.internal", "a.wiki.internal", "10.0.0.1", 80, False),
        ("bücher.internal", "xn--bcher-kva.internal", "10.0.0.1", 80, True),
        ("wiki:8080", "wiki", "10.0.0.1", 8080, True),
        ("wiki:8080", "wiki", "10.0.0.1", 80, False),
        (" 10.0.0.0/8 ", "any", "10.9.9.9", 80, True),
        ("10.0.0.0/8", "any", "::ffff:10.9.9.9", 80, True),
        ("10.0.0.0/8", "any", "192.168.0.1", 80, False),
        ("10.0.0.0/8:443", "any", "10.0.0.1", 80, False),
        ("fd00::/8", "any", "fd00::1", 80, True),
        ("::1", "any", "::1", 80, True),
        ("[::1]:81", "any", "::1", 81, True),
        ("[::1]:81", "any", "::1", 80, False),
    ],
)
def test_an_allowance_covers_only_what_it_names(entry, host, address, port, allowed):
    assert may_connect(host, ip_address(address), port, [parse_allowance(entry)]) is allowed


@pytest.mark.parametrize(
    "entry",
    ["", "*", "http://wiki", "a b", "a/b", "a:0", "a:70000", "a:b", "10.0.0.1/8", "10.0.0.256", "10.1"],
)
def test_a_malformed_allowance_stops_the_start(entry):
    with pytest.raises(SetupError, match="LOCUM_ALLOW_HOSTS"):
        parse_allowance(entry)


def test_an_origin_is_scheme_host_and_port():
    assert same_origin(URL("https://a/x"), URL("https://A:443/y"))
    assert not any(
        same_origin(URL("https://a"), URL(u)) for u in ["http://a:443", "https://b", "https://a:1"]
    )


@given(st.ip_addresses(v=4))
def test_every_spelling_of_an_address_gets_the_same_verdict(address):
    number = int(address)
    carriers = [0xFFFF << 32 | number, 0x64FF9B << 96 | number, 0x2002 << 112 | number << 80]
    assert {is_public(IPv6Address(carrier)) for carrier in carriers} == {is_public(address)}
    for spelling in (number, hex(number), f"0{number:o}"):
        assert checked_url(f"http://{spelling}/", [parse_allowance("0.0.0.0/0")]).host == str(address)


@given(st.text() | st.text("a1.:@[]%/\\#x \ud800"))
def test_any_text_is_refused_or_becomes_a_web_url(text):
    with suppress(FetchRefused):
        assert checked_url(f"http://{text}", []).origin().scheme == "http"
