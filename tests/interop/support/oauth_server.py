"""`oidc-provider` as the authorization server of connectors and remote agents, and a guard that takes its tokens."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import jwt

from harness.loopback import http_server
from harness.processes import PATIENCE_SECONDS, free_port, serving
from support.scripted_backend import responds

CLIENT_SECRET = "the-services-own-secret"


def browser():
    return httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False)


@dataclass(frozen=True)
class OAuthServer:
    issuer: str
    keys: jwt.PyJWKSet

    def client_credentials(self, **fields):
        return {"grant": "client_credentials", "client_id": "service", "client_secret": CLIENT_SECRET, **fields}

    def issued_for(self, resource):
        with browser() as client:
            return [reply for reply in client.get(f"{self.issuer}/issued").json() if reply.get("resource") == resource]

    def revoke_consents(self):
        with browser() as client:
            client.post(f"{self.issuer}/revoke").raise_for_status()

    def consent(self, url, user):
        """Goes through the login and consent forms. Gives the URL that the browser is then sent to."""
        forms = iter([{"prompt": "login", "login": user, "password": "any"}, {"prompt": "consent"}])
        with browser() as client:
            while url.startswith(f"{self.issuer}/"):
                reply = client.post(url, data=next(forms)) if "/interaction/" in url else client.get(url)
                assert reply.next_request, reply.text
                url = str(reply.next_request.url)
        return url


@contextmanager
def running_oauth_server():
    issuer = f"http://127.0.0.1:{free_port()}"
    with serving(["node", Path(__file__).with_suffix(".mjs"), issuer], f"{issuer}/issued"), browser() as client:
        yield OAuthServer(issuer, jwt.PyJWKSet.from_dict(client.get(f"{issuer}/jwks").json()))


class Guard:
    """Lets through to `respond` only the requests that have a token for this resource."""

    def __init__(self, server, respond):
        self.server, self.respond = server, respond
        self.origin = self.url = self.metadata = None
        # Of the last request that was let through.
        self.token = self.claims = None
        self.refused_tokens = set()
        self.before_refusing = lambda: None

    def __call__(self, request):
        if request.path == "/about":
            return request.reply(200, self.metadata)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token in self.refused_tokens:
            self.before_refusing()
        elif token:
            self.claims = jwt.decode(token, self.server.keys.keys[0], audience=self.url, leeway=PATIENCE_SECONDS)
            self.token = token
            return self.respond(request)
        challenge = f'Bearer error="invalid_token", resource_metadata="{self.origin}/about"'
        return responds(401, {}, WWW_Authenticate=challenge)(request)


@contextmanager
def guarded(server, respond, path):
    guard = Guard(server, respond)
    with http_server(guard) as guard.origin:
        guard.url = guard.origin + path
        guard.metadata = {
            "resource": guard.url,
            "authorization_servers": [server.issuer],
            "scopes_supported": ["orders"],
        }
        yield guard
