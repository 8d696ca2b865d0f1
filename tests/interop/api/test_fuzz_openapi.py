"""Schemathesis calls every operation of the OpenAPI document, with valid and invalid requests.

The caller is an owner who is also a platform admin. Such a user's URLs are exempt from the address policy, so each is
replaced with that of a listener here.
"""

from collections import defaultdict

import pytest
import requests
import schemathesis
from hypothesis import strategies
from schemathesis.specs.openapi import checks

from harness.management import Api, Organization
from harness.processes import PATIENCE_SECONDS
from support.callers import message
from support.fuzzing import for_examples, pinned

EXAMPLES = 4
CONFORMANCE = [checks.status_code_conformance, checks.content_type_conformance, checks.response_schema_conformance]
ORG = "/api/v1/orgs/{org}"


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_EGRESS_ALLOW": ""}


class World:
    """One of each thing that a path can name."""

    def __init__(self, portico, listener_url):
        self.login, self.listener_url = portico.platform.token, listener_url
        orgs = Api(f"{portico.url}/api/v1/orgs", self.login)
        org_id = orgs.call("POST", "", {"name": "Acme"})["id"]
        org = Organization(org_id, orgs.under(f"/{org_id}"))

        def create(path, **body):
            return org.api.call("POST", path, body)["id"]

        # Management operations get another agent and key, which they are free to break.
        self.called, managed = (org.expose(name, {"kind": "echo"}, rate_limit=0) for name in ("Called", "Managed"))
        key = {"name": "Caller", "scopes": ["coordinate"], "agents": [self.called.slug]}
        self.key = org.api.call("POST", "/keys", key)["key"]
        org.api.call("PUT", "/coordination", {"default_agent": self.called.slug, "roles": {}})
        send = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message("hello")}}
        sent = Api(self.called.endpoint_url, self.key).call("POST", "", send)["result"]
        base = org.add_knowledge_base("Notes")
        self.ids = {
            "org": org_id,
            "slug": managed.slug,
            "key": managed.key_id,
            "task": sent["task"]["id"],
            "base": base.id,
            "document": base.upload("notes.txt", b"Revenue rose.", "text/plain")["id"],
            "provider": org.add_provider("openai", f"{listener_url}/v1"),
            "connector": create("/connectors", name="tools", url=listener_url),
            "identity": create("/identities", issuer="issuer", subject="someone"),
            "invitation": create("/invitations", email="guest@example.com", role="member"),
            "conversation": org.api.call("POST", f"/agents/{managed.slug}/chat", {"text": "hi"})["conversation_id"],
            "user": org.api.call("GET", "/members")["items"][0]["user_id"],
        }

    def aim(self, case):
        """Point a case at what exists, and give its headers."""
        with_key = {"key": []} in case.operation.definition.raw.get("security", [])
        ids = self.ids | ({"slug": self.called.slug} if case.path.startswith("/api/v1/a2a") else {})
        case.path_parameters = {name: ids.get(name, value) for name, value in case.path_parameters.items()}
        case.body = pinned(case.body, self.listener_url)
        # Left out, it is the vendor's own.
        if "/providers" in case.path and isinstance(case.body, dict):
            case.body["base_url"] = self.listener_url
        return {"Authorization": f"Bearer {self.key if with_key else self.login}"}


def turn(operation):
    """Calls, while prices are still sane; writes; reads, of what was written; then whatever takes something away."""
    method, path = operation.method.upper(), operation.path
    if path.endswith("/logout"):
        return 4, 0
    if method == "DELETE":
        return 3, -len(path)
    return (0 if path.startswith(("/api/a2a", "/api/v1/a2a")) else 2 if method == "GET" else 1), 0


def test_no_request_gets_an_internal_error_or_an_answer_that_the_document_does_not_allow(portico, receiver, http):
    world = World(portico, receiver.url)
    document = http.get(f"{portico.url}/api/openapi.json").json()
    schema = schemathesis.openapi.from_dict(document)
    schema.config.generation.update(with_security_parameters=False)
    operations = sorted((result.ok() for result in schema.get_all_operations()), key=turn)
    statuses, faults = defaultdict(set), {}

    def call(case):
        label, headers = case.operation.label, world.aim(case)
        response = case.call(portico.url, session, headers, timeout=PATIENCE_SECONDS)
        statuses[label].add(response.status_code)
        # The listener is no MCP server or agent, which is a 502 or a 503.
        if response.status_code == 500:
            faults.setdefault(label, f"500 for {case.as_curl_command()}")
        try:
            case.validate_response(response, checks=CONFORMANCE)
        except schemathesis.errors.FailureGroup as failures:
            faults.setdefault(label, f"{failures.exceptions[0]!s:.300}\nfor {case.as_curl_command():.1000}")

    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            has_input = operation.body or operation.query or operation.headers
            modes = list(schemathesis.GenerationMode)[: 2 if has_input else 1]
            cases = strategies.one_of(operation.as_strategy(generation_mode=mode) for mode in modes)
            for_examples(EXAMPLES, cases, call, salt=operation.label)

    assert not faults, "\n\n".join(f"{label}: {fault}" for label, fault in faults.items())
    assert len(statuses) == len(operations)
    let_in = [label for label, seen in statuses.items() if seen - {401, 403, 404}]
    assert len(let_in) > 0.8 * len(operations), f"never let in: {statuses.keys() - let_in}"
