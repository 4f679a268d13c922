"""Teams on a server, and an OpenID Connect issuer."""

import time
from contextlib import contextmanager

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from locum.domain.ids import new_id
from tests.support.model import web_server

AUDIENCE = "locum-api"
ORIGIN = "https://app.example.com"
PREFIX = "/team/assistants"


def ok(response):
    assert response.status_code == 200, response.text
    return response.json()


def bearer(secret, **headers):
    return {"authorization": f"Bearer {secret}"} | {n.replace("_", "-"): v for n, v in headers.items()}


def new_key(server, **fields):
    return ok(server.http.post("/locum/keys", json=fields))


class Team:
    """A new project with a key."""

    def __init__(self, server, *, may_inspect=False, **settings):
        self.name = new_id("team-", 8)
        self._server = server
        self.project = ok(server.http.post("/locum/projects", json={"name": self.name, **settings}))
        self.key = new_key(server, project=self.name, may_inspect=may_inspect)
        self.secret = self.key["secret"]
        self.client = server.sdk(api_key=self.secret)

    def request(self, method, path, **options):
        return self._server.http.request(method, path, headers=bearer(self.secret), **options)

    def change(self, **settings):
        return ok(self._server.http.post(f"/locum/projects/{self.name}", json=settings))

    def stored_bytes(self):
        return ok(self._server.http.get(f"/locum/projects/{self.name}"))["stored_bytes"]


class Issuer:
    def __init__(self):
        self.keys = {"rsa": rsa.generate_private_key(65537, 2048)}
        self.fetches = 0
        self.is_down = False

    def add_key(self, kid):
        self.keys[kid] = ec.generate_private_key(ec.SECP256R1())

    def token(self, project, *, kid="rsa", key=None, algorithm=None, **changes):
        claims = {"iss": self.url, "aud": AUDIENCE, "exp": time.time() + 300, "groups": project, **changes}
        claims = {name: value for name, value in claims.items() if value is not None}
        key = self.keys[kid] if key is None else key
        return jwt.encode(claims, key, algorithm or _algorithm(key), {"kid": kid})

    async def discovery(self, request):
        if self.is_down:
            raise web.HTTPServiceUnavailable
        return web.json_response({"issuer": self.url, "jwks_uri": f"{self.url}/certs"})

    async def certs(self, request):
        self.fetches += 1
        published = [
            jwt.get_algorithm_by_name(_algorithm(key)).to_jwk(key.public_key(), as_dict=True) | {"kid": kid}
            for kid, key in self.keys.items()
        ]
        return web.json_response({"keys": published})


def _algorithm(key):
    return "RS256" if isinstance(key, rsa.RSAPrivateKey) else "ES256"


@contextmanager
def running_issuer():
    issuer = Issuer()
    routes = [
        web.get("/realm/.well-known/openid-configuration", issuer.discovery),
        web.get("/realm/certs", issuer.certs),
    ]
    with web_server(routes) as url:
        issuer.url = f"{url}/realm"
        yield issuer
