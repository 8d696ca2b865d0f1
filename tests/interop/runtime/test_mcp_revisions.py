"""Each revision of MCP on the official TypeScript SDK's servers."""

import pytest

from harness.management import ApiError
from support.sdk_shop import running_shop, running_typescript_shop
from support.tasks import COMPLETED, Stream

REFUND = {"order": "Ä-17", "cents": 1250}


@pytest.fixture(scope="module")
def origin():
    with running_typescript_shop() as url:
        yield url


def tools_of(org, url, **fields):
    connector = org.api.call("POST", "/connectors", {"name": "shop", "url": url, **fields})
    return org.api.call("GET", f"/connectors/{connector['id']}/tools")["items"]


@pytest.mark.parametrize("sdk", ["python"])
@pytest.mark.parametrize("revision", ["2026", "2025", "2025-resumed", "2024"])
def test_a_call_runs_once_also_when_the_server_has_lost_the_session(connect, http, model, org, origin, revision):
    connector = org.api.call("POST", "/connectors", {"name": "shop", "url": f"{origin}/{revision}"})
    provider = org.add_provider("openai", model.base_url)
    runtime = {"kind": "llm", "provider": provider, "model": "scripted", "connectors": [connector["id"]]}
    earlier = len(http.get(f"{origin}/refunds").json())
    stream = Stream(connect(org.expose("Clerk", runtime)).stream("Refund it twice."))

    model.next_call().call_tools(("first", "refund", REFUND))
    step = model.next_call()
    http.get(f"{origin}/forget")
    step.call_tools(("second", "refund", REFUND))
    step = model.next_call()
    step.reply("Done.")

    assert stream.read_to_end().state == COMPLETED
    assert list(step.tool_results.values()) == [f'Refunded.\n{{"receipt":{earlier + count}}}' for count in (1, 2)]
    assert http.get(f"{origin}/refunds").json()[earlier:] == [REFUND, REFUND]


def test_the_python_sdks_redirect_of_a_trailing_slash_is_named(org):
    with running_shop("2026-07-28") as shop, pytest.raises(ApiError, match=r"502 .*redirect \(HTTP 307\)"):
        tools_of(org, f"{shop.url}/", headers=shop.headers)
