"""An identity provider with one RS256 key, which OpenSSL makes and signs with."""

import base64
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.loopback import http_server
from harness.management import Json

ISSUER = "https://id.example.com"
AUDIENCE = "portico"


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def openssl(*arguments: str, given: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=given, capture_output=True, check=True).stdout


@dataclass(frozen=True)
class Issuer:
    key_file: str
    jwks_url: str

    def channel(self) -> Json:
        """The settings of a channel that trusts it."""
        trusted = {"name": "Company", "issuer": ISSUER, "jwks_url": self.jwks_url, "audience": AUDIENCE}
        return {"enabled": True, "config": {"trusted_issuers": [trusted]}}

    def token(self, user: str, **more_claims: object) -> str:
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": user, "exp": int(time.time()) + 24 * 3600, **more_claims}
        signed = ".".join(encode(json.dumps(part).encode()) for part in ({"alg": "RS256", "kid": "only"}, claims))
        return f"{signed}.{encode(openssl('dgst', '-sha256', '-sign', self.key_file, given=signed.encode()))}"


@contextmanager
def running_issuer() -> Iterator[Issuer]:
    with tempfile.NamedTemporaryFile() as key:
        openssl("genrsa", "-out", key.name, "2048")
        modulus = openssl("rsa", "-in", key.name, "-noout", "-modulus").decode().removeprefix("Modulus=")
        jwks = {"keys": [{"kty": "RSA", "kid": "only", "n": encode(bytes.fromhex(modulus)), "e": "AQAB"}]}
        with http_server(lambda exchange: exchange.reply(200, jwks)) as url:
            yield Issuer(key.name, f"{url}/keys")
