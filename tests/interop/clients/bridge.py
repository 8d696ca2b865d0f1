"""The line protocol between the tests and a program that wraps an SDK's client.

It reads one `{operation, params}` a line. It answers with a `{result}` line for each thing the SDK returns or yields,
and then `{end: true}` or `{error: {name, message}}`. Params and results are in the JSON form of A2A 1.0.

The operation `connect` makes a new client, which the later ones use. Its params are a `Connection`. A 1.0 SDK is given
only the binding that they name, so it cannot fall back to another.
"""

import asyncio
import json
import sys
import traceback
from dataclasses import dataclass

import httpx
from a2a.client import A2ACardResolver, CredentialService


@dataclass
class Connection:
    card_url: str
    key: str
    # One to ask for with each message, or empty.
    extension: str
    binding: str

    def card_resolver(self, http):
        return A2ACardResolver(http, *self.card_url.rsplit("/", 1))


class Key(CredentialService):
    """Leaves it to the SDK to learn from the card how the key is sent."""

    def __init__(self, key):
        self._key = key

    async def get_credentials(self, security_scheme_name, context):
        return self._key


def write(**line):
    print(json.dumps(line), flush=True)


async def serve(make_operations, error_name=lambda error: type(error).__name__):
    """Answer each request with the method of `make_operations(http, card, connection)` that it names.

    Each method is an asynchronous generator.
    """
    http = operations = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        request = json.loads(line)
        try:
            if request["operation"] == "connect":
                if http:
                    await http.aclose()
                http = httpx.AsyncClient(timeout=None, trust_env=False)
                connection = Connection(**request["params"])
                card = await connection.card_resolver(http).get_agent_card()
                operations = make_operations(http, card, connection)
                write(result=None)
            else:
                async for result in getattr(operations, request["operation"])(request["params"]):
                    write(result=result)
        except Exception as error:
            traceback.print_exc()
            write(error={"name": error_name(error), "message": str(error)})
        else:
            write(end=True)
