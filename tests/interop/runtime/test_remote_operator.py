"""What only the operator can set up: shared backends and service names. And the probe at start."""

import json

import pytest

from harness.management import Api, ApiError, Organization
from harness.portico import running_portico
from harness.processes import wait_until
from support.scripted_backend import (
    CARD_PATH,
    SEND,
    TASK_ID,
    Wire,
    hangs,
    pauses,
    responds,
    returns,
    running_backend,
    task_0_3,
)
from support.tasks import WORKING, answer, state

# With no valid mode, a name that has no override is an error and is never looked up.
NO_DISCOVERY = {"A2A_DISCOVERY_MODE": "none"}
SHARED = {"kind": "remote", "backend": "shared"}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("operator") / "config.yaml"
    path.write_text("{}")
    return path


@pytest.fixture(scope="module")
def portico_settings(config):
    """Tenants may not reach loopback here, so that the operator's exemption shows."""
    host = {"A2A_SECURITY_ANALYST_HOST": "127.0.0.1"}
    return {"PORTICO_CONFIG": str(config), "PORTICO_EGRESS_ALLOW": "127.0.0.1/32:1", **NO_DISCOVERY, **host}


def refusal(org, runtime):
    try:
        org.api.call("POST", "/agents", {"name": "Fronted", "runtime": runtime})
    except ApiError as error:
        return error
    return None


def as_admin(portico, org):
    org.api.call("PATCH", "", {"support_access_until": "2999-01-01T00:00:00Z"})
    return Organization(org.id, Api(org.api.url, portico.platform.token))


def service(backend, name):
    return {"kind": "remote", "service": {"name": name, "port": int(backend.url.rpartition(":")[2])}}


@pytest.fixture
def share(config, org, backend, http):
    """`share(**fields)` offers `backend` to `org`, and gives a caller of an agent that uses it."""

    def share(**fields):
        shared = {"url": backend.url, "organizations": [org.id], **fields}
        config.write_text(json.dumps({"agent_backends": {"shared": shared}}))
        wait_until(lambda: refusal(org, SHARED) is None, "the file to be read")
        return Wire(http, org.expose("Fronted", SHARED, rate_limit=0))

    return share


def test_a_shared_backend_serves_the_listed_organizations_until_it_is_withdrawn(share, backend, org, portico, config):
    wire = share(headers=[{"name": "X-Tenant", "value": "payments"}], identity={"token": "operators-token"})

    assert answer(wire.send()) == "Done."
    headers = backend.wait_for(SEND).headers
    assert (headers["X-Tenant"], headers["Authorization"]) == ("payments", "Bearer operators-token")
    assert org.api.call("GET", f"/agents/{wire.agent.slug}")["runtime"] == SHARED
    outsider = Organization.sign_up(portico.url)
    unlisted, unknown = refusal(outsider, SHARED), refusal(outsider, SHARED | {"backend": "other"})
    assert json.loads(unlisted.body)["detail"] == json.loads(unknown.body)["detail"]
    assert refusal(org, backend.runtime())

    config.write_text("{}")
    wait_until(lambda: refusal(org, SHARED), "the file to be read")
    sent = {"messageId": "late", "role": "ROLE_USER", "parts": [{"text": "Hello."}]}
    assert wire.post("SendMessage", message=sent).status_code == 503


def test_a_shared_backend_can_name_its_card_version_and_session_header(share, backend, org, config):
    config.write_text("{}")
    wait_until(lambda: refusal(org, SHARED), "the file to be read")
    backend.on["/card"] = backend.on.pop(CARD_PATH)
    backend.on["message/stream"] = returns(task_0_3("completed", "Done."))

    wire = share(card_url="/card", protocol_version=0.3, session_header="X-Session")

    assert answer(wire.send()) == "Done."
    assert len(backend.wait_for("message/stream").headers["X-Session"]) == 36
    assert "runtime.backend" in refusal(org, SHARED | {"card_url": "/other"}).body


@pytest.mark.parametrize("edit", ["moved", "withdrawn"])
def test_a_cancel_goes_to_the_shared_backend_that_has_the_task_after_an_edit(share, backend, org, config, edit):
    backend.on[SEND] = pauses("Which?")
    wire = share(identity={"token": "the-old-token"})
    task_id = wire.send()["id"]
    with running_backend() as elsewhere:
        config.write_text("{}")
        wait_until(lambda: refusal(org, SHARED), "the file to be read")
        if edit == "moved":
            share(url=elsewhere.url, identity={"token": "the-new-token"})

        wire.call("CancelTask", id=task_id)

        cancel = backend.wait_for("CancelTask")
        assert (cancel.json["params"], cancel.headers["Authorization"]) == ({"id": TASK_ID}, "Bearer the-old-token")
        assert elsewhere.received("CancelTask") == []


def test_an_unreadable_token_is_waited_for_and_the_user_id_never_stands_in(share, backend, tmp_path):
    token_file = tmp_path / "token"
    wire = share(identity={"token_file": str(token_file), "user_id": "alice"})
    task_id = wire.start()["id"]
    wait_until(lambda: state(wire.get(task_id)) == WORKING, "the task to start")
    assert backend.requests == []

    token_file.write_text("first\n")
    assert answer(wire.at_rest(task_id)) == "Done."
    token_file.write_text("rotated\n")
    wire.send()

    assert [sent.headers["Authorization"] for sent in backend.received(SEND)] == ["Bearer first", "Bearer rotated"]
    assert not any("X-User-Id" in request.headers for request in backend.requests)


@pytest.mark.parametrize("name", ["SecurityAnalyst", "security_analyst"])
def test_only_a_platform_admin_can_name_a_service(portico, org, backend, http, name):
    assert refusal(org, service(backend, name)).status == 403
    assert backend.requests == []

    agent = as_admin(portico, org).expose("Analyst", service(backend, name))

    assert answer(Wire(http, agent).send()) == "Done."
    with pytest.raises(ApiError, match="403"):
        org.api.call("PATCH", f"/agents/{agent.slug}", {"runtime": service(backend, "another")})
    with pytest.raises(ApiError, match="403"):
        org.api.call("PATCH", f"/agents/{agent.slug}", {"runtime": service(backend, name) | {"card_url": "/admin"}})


def test_an_unknown_discovery_mode_is_named(portico, org, backend):
    assert "A2A_DISCOVERY_MODE" in refusal(as_admin(portico, org), service(backend, "another")).body


def test_one_host_serves_every_name_and_the_probe_at_start_only_warns(backend, http, tmp_path):
    log_path = tmp_path / "log"
    with log_path.open("a") as log, running_portico(log, A2A_CLIENT_HOST="127.0.0.1", **NO_DISCOVERY) as portico:
        org = as_admin(portico, Organization.sign_up(portico.url))
        backend.on |= {"/health": responds(200, {}), "/strict/health": responds(401, {})}
        well = org.expose("Well", service(backend, "anything"))
        strict = org.expose("Strict", backend.runtime(dialect="task", url=f"{backend.url}/strict"))
        ill = org.expose("Ill", backend.runtime(dialect="task"))
        org.expose("Silent", backend.runtime(url=f"{backend.url}/silent"))

        with portico.server.killed():
            backend.on |= {"/health": responds(500, {}), f"/silent{CARD_PATH}": hangs}

        assert answer(Wire(http, well).send()) == "Done."
        wait_until(lambda: ill.slug in warnings(log_path), "the warning")
        assert len(backend.received("/strict/health")) == 2
    assert well.slug not in warnings(log_path)
    assert strict.slug not in warnings(log_path)


def warnings(log_path):
    return "\n".join(line for line in log_path.read_text().splitlines() if "WARN" in line)
