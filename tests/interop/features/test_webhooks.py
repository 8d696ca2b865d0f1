"""The official SDKs manage push configs and read what is posted, and the Standard Webhooks library verifies it."""

import base64

import jwt
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from harness.management import Api
from harness.processes import wait_until
from support.callers import SdkError
from support.tasks import COMPLETED, answer, state

CREDENTIALS = {"token": "for-this-task", "authentication": {"scheme": "Basic", "credentials": "aG9vazpzZWNyZXQ="}}


def verifier(agent):
    return Webhook(Api(agent.endpoint_url, agent.key).call("GET", "/webhook-secret")["secret"])


def credentials(post):
    return post.headers["x-a2a-notification-token"], post.headers["authorization"]


def test_push_configs_are_created_read_listed_and_deleted(connect, echo_agent, receiver):
    caller = connect(echo_agent)
    task_id = caller.send("hello")["id"]

    first = caller.create_push(task_id, id="first", url=f"{receiver.url}/first", **CREDENTIALS)
    second = caller.create_push(task_id, url=f"{receiver.url}/second")

    assert first == {
        "taskId": task_id,
        "id": "first",
        "url": f"{receiver.url}/first",
        "authentication": {"scheme": "Basic"},
    }
    assert caller.get_push(task_id, second["id"]) == second
    assert caller.list_push(task_id) == [first, second]
    assert {receiver.next_post().path for _ in range(2)} == {"/first", "/second"}

    caller.delete_push(task_id, "first")

    assert caller.list_push(task_id) == [second]
    with pytest.raises(SdkError, match=r"^TaskNotFoundError"):
        caller.get_push(task_id, "first")


def test_a_config_sent_with_the_message_gets_a_payload_that_the_sdk_reads(connect, llm_agent, model, receiver):
    caller = connect(llm_agent)
    task_id = caller.send("How was it?", immediately=True, push={"url": receiver.url, **CREDENTIALS})["id"]
    call = model.next_call()
    for chunk in ("Très ", "bien ", "📈"):
        call.say(chunk)
    call.finish()

    # Chunks are not posted, so the first post is the finished task.
    post = receiver.next_post()
    task = caller.read_push(post.body)["task"]

    assert (task["id"], state(task), answer(task)) == (task_id, COMPLETED, "Très bien 📈")
    assert credentials(post) == ("for-this-task", "Basic aG9vazpzZWNyZXQ=")
    verifier(llm_agent).verify(post.body, post.headers)


def test_a_webhook_that_failed_is_delivered_after_a_kill_and_a_restart(
    portico, org, connect_with, echo_agent, receiver
):
    caller, webhook = connect_with("python", echo_agent), verifier(echo_agent)
    receiver.status = 503
    task_id = caller.send("Café")["id"]
    caller.create_push(task_id, url=receiver.url, **CREDENTIALS)
    failed = receiver.next_post()

    def delivery():
        return org.api.call("GET", f"/webhook-deliveries/{failed.headers['webhook-id']}")

    wait_until(lambda: delivery()["attempts"], "the failure to be stored")
    with portico.server.killed():
        receiver.status = 200
    post = receiver.next_accepted()

    task = webhook.verify(post.body, post.headers)["task"]
    assert (task["id"], state(task), answer(task)) == (task_id, COMPLETED, "Café")
    assert (post.headers["webhook-id"], post.body) == (failed.headers["webhook-id"], failed.body)
    assert credentials(post) == ("for-this-task", "Basic aG9vazpzZWNyZXQ=")
    wait_until(lambda: delivery()["status"] == "delivered", "the delivery to be stored")
    first, *_, last = delivery()["attempts"]
    assert (first["http_status"], last["http_status"]) == (503, 200)


def test_a_signature_holds_only_for_its_body_and_its_caller(org, connect_with, echo_agent, receiver):
    caller = connect_with("python", echo_agent)
    caller.create_push(caller.send("pay 10")["id"], url=receiver.url)
    post = receiver.next_post()

    verifier(echo_agent).verify(post.body, post.headers)
    with pytest.raises(WebhookVerificationError):
        verifier(echo_agent).verify(post.body.replace(b"pay 10", b"pay 99"), post.headers)
    with pytest.raises(WebhookVerificationError):
        verifier(org.expose("Other", {"kind": "echo"})).verify(post.body, post.headers)


def test_both_secrets_and_both_public_keys_verify_after_a_rotation(portico, connect_with, echo_agent, receiver):
    caller, old = connect_with("python", echo_agent), verifier(echo_agent)
    portico.platform.call("POST", "/signing-keys", {"purpose": "webhook"})
    caller.create_push(caller.send("hello")["id"], url=receiver.url)
    post = receiver.next_post()

    old.verify(post.body, post.headers)
    verifier(echo_agent).verify(post.body, post.headers)
    # The library has no `v1a`.
    signed = "{webhook-id}.{webhook-timestamp}.".format_map(post.headers).encode() + post.body
    signatures = [each[4:] for each in post.headers["webhook-signature"].split() if each.startswith("v1a,")]
    keys = [key for key in Api(portico.url).call("GET", "/.well-known/jwks.json")["keys"] if key["kty"] == "OKP"]
    assert len(keys) == 2
    for key, signature in zip(keys, signatures, strict=True):
        jwt.PyJWK(key).key.verify(base64.b64decode(signature), signed)
