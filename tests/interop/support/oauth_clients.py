"""Members, and OAuth clients that call as them. Authlib speaks for each client."""

import secrets
import uuid
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import pytest
from authlib.integrations.httpx_client import OAuth2Client

from harness.management import Api, ApiError
from harness.processes import PATIENCE_SECONDS
from support.callers import message
from support.door import Rpc

CALLBACK = "https://app.example/callback"


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def token_url(portico):
    return f"{portico.url}/api/v1/oauth/token"


def authlib_client(client_id, secret=None, **options):
    return OAuth2Client(client_id, secret, timeout=PATIENCE_SECONDS, trust_env=False, **options)


def at(http, replica, agent, token):
    """The agent's endpoint on one replica. `token` is a credential, or the token endpoint's answer."""
    credential = token if isinstance(token, str) else token["access_token"]
    return Rpc(http, f"{replica.url}/api/v1/a2a/agents/{agent.slug}", credential)


def sending(caller):
    """`ok`, or the HTTP status of a refusal with a word of its message."""
    response = caller.post("SendMessage", message=message("Hello"))
    if "error" not in response.json():
        return "ok"
    return "budget" if "budget" in response.json()["error"]["message"] else response.status_code


def refused(api, method, path, body=None):
    with pytest.raises(ApiError) as raised:
        api.call(method, path, body)
    return raised.value


@dataclass
class Member:
    id: str
    email: str
    password: str
    root: Api
    api: Api

    @classmethod
    def join(cls, portico, org, role="member"):
        email, password = f"{role}-{uuid.uuid4().hex}@example.com", uuid.uuid4().hex
        invitation = org.api.call("POST", "/invitations", {"email": email, "role": role})["token"]
        signup = {"email": email, "password": password, "invitation": invitation}
        root = Api(f"{portico.url}/api/v1", Api(portico.url).call("POST", "/api/v1/auth/signup", signup)["token"])
        (user_id,) = (each["user_id"] for each in org.api.call("GET", "/members")["items"] if each["email"] == email)
        return cls(user_id, email, password, root, root.under(f"/orgs/{org.id}"))


class Client:
    """One that an admin has bound to a key."""

    def __init__(self, portico, org, key_id, **settings):
        if "metadata_url" not in settings:
            settings.setdefault("redirect_uris", [CALLBACK])
        made = org.api.call("POST", "/oauth-clients", {"name": "Assistant", "key_id": key_id, **settings})
        self.portico, self.id, self.client_id = portico, made["id"], made["client_id"]
        self.secret = made.get("client_secret")
        self.verifier = secrets.token_urlsafe(48)

    def _authlib(self, redirect_uri=CALLBACK):
        return authlib_client(self.client_id, self.secret, redirect_uri=redirect_uri, code_challenge_method="S256")

    def request(self, redirect_uri=CALLBACK, **params):
        """The URL that it sends a member's browser to."""
        endpoint = f"{self.portico.url}/api/v1/oauth/authorize"
        with self._authlib(redirect_uri) as client:
            return client.create_authorization_url(endpoint, "a state & more", self.verifier, **params)[0]

    def consent(self, api, **params):
        """Where the member's browser is sent back to."""
        return api.call("POST", "/oauth-consents", {"query": urlsplit(self.request(**params)).query})["url"]

    def authorize(self, api, **params):
        with self._authlib() as client:
            return client.fetch_token(
                token_url(self.portico),
                authorization_response=self.consent(api, **params),
                state="a state & more",
                code_verifier=self.verifier,
            )

    def refresh(self, token, **params):
        with self._authlib() as client:
            return client.refresh_token(token_url(self.portico), token["refresh_token"], **params)

    def revoke(self, token):
        with self._authlib() as client:
            return client.revoke_token(f"{self.portico.url}/api/v1/oauth/revoke", token)

    def redeem(self, http, code, **changes):
        """By hand, so that any field can be wrong. It gives the error, or else the tokens."""
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": self.verifier}
        form |= {"client_id": self.client_id, "client_secret": self.secret, "redirect_uri": CALLBACK}
        reply = http.post(token_url(self.portico), data=form | changes).json()
        return reply.get("error", reply)
