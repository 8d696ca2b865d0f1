"""Files on a remote agent's own origin are served through Portico, and nothing else is fetched."""

import json
from contextlib import suppress

import httpx
import pytest

from support.callers import message
from support.scripted_backend import SEND, TASK_ID, answers, chunk, responds, running_backend, status, streams, task
from support.tasks import COMPLETED

PATH = f"/files/{TASK_ID}/report.html?signature=abc"
CONTENT = b"<script>alert(1)</script>\x00\xff"
LIMIT = 64 << 20


@pytest.fixture
def wire(front, backend):
    backend.on[PATH] = responds(200, CONTENT, **{"Content-Type": "text/html", "Set-Cookie": "theirs=1"})
    backend.on[SEND] = answers([{"url": backend.url + PATH, "filename": "report.html"}])
    return front(url=f"{backend.url}/a2a", identity={"token": "sealed-token"})


def link_in(done):
    (artifact,) = done["artifacts"]
    (part,) = artifact["parts"]
    return part["url"]


def get(wire, link, credential=None):
    return wire.http.get(link, headers={"Authorization": f"Bearer {credential or wire.agent.key}"})


@pytest.mark.parametrize("absolute", [True, False])
def test_a_file_is_served_as_an_attachment_with_the_agents_credentials(wire, backend, portico, absolute):
    backend.on[SEND] = answers([{"url": backend.url * absolute + PATH}])
    done = wire.send()
    assert backend.received(PATH) == []

    served = get(wire, link_in(done))

    assert link_in(done).startswith(portico.url)
    assert (served.status_code, served.content) == (200, CONTENT)
    names = ("Content-Type", "Content-Disposition", "X-Content-Type-Options", "Set-Cookie")
    assert [served.headers.get(name) for name in names] == ["text/html", "attachment", "nosniff", None]
    assert backend.wait_for(PATH).headers["Authorization"] == "Bearer sealed-token"
    for private in (backend.url.removeprefix("http://"), TASK_ID, "signature"):
        assert private not in json.dumps(done)


def test_a_file_that_is_told_twice_has_one_link(wire, backend):
    parts = [{"url": backend.url + PATH}]
    backend.on[SEND] = streams(
        {"task": task()}, chunk(parts), {"task": task(text=parts)}, chunk(parts), status(COMPLETED)
    )

    events = [event["artifactUpdate"] for event in wire.stream() if "artifactUpdate" in event]

    assert len({part["url"] for event in events for part in event["artifact"]["parts"] if "url" in part}) == 1


def test_only_the_tasks_caller_and_the_owner_get_it(wire, backend, org):
    first, second = wire.send(), wire.send()
    link = link_in(first)
    other = org.api.call("POST", "/keys", {"name": "Other", "agents": [wire.agent.slug]})["key"]

    assert wire.http.get(link).status_code == 401
    assert get(wire, link, other).status_code == 404
    assert get(wire, link.replace(first["id"], second["id"])).status_code == 404
    assert get(wire, link[:-8]).status_code == 404
    assert backend.received(PATH) == []
    assert get(wire, link, org.api.token).content == CONTENT


@pytest.mark.parametrize(
    "part",
    [
        lambda url: {"url": url},
        lambda url: {"url": url.replace("/files/", "/x/../%66iles/").replace("http", "HTTP")},
        lambda url: {"text": f"Attach {url}."},
        lambda url: {"text": f"Attach {PATH}"},
        lambda url: {"data": {"wanted": [url]}},
    ],
    ids=["a file part", "spelt otherwise", "text", "its path", "data"],
)
def test_a_url_that_the_caller_named_is_never_fetched(wire, backend, part):
    echoed = wire.send([part(backend.url + PATH)])
    remembered = wire.send("And again.", contextId=echoed["contextId"])

    assert link_in(echoed).startswith("[redacted]")
    assert get(wire, link_in(remembered)).status_code == 404
    assert backend.received(PATH) == []


@pytest.mark.parametrize("beside_the_message", [True, False])
def test_nor_is_one_that_the_caller_named_in_metadata(wire, backend, beside_the_message):
    metadata = {"metadata": {"attach": backend.url + PATH}}
    params = {"message": message("Hi."), **metadata} if beside_the_message else {"message": message("Hi.", **metadata)}

    echoed = wire.call("SendMessage", **params)["task"]
    remembered = wire.send("And again.", contextId=echoed["contextId"])

    assert link_in(echoed).startswith("[redacted]")
    assert get(wire, link_in(remembered)).status_code == 404


def test_a_url_in_text_or_data_or_on_another_origin_gets_no_link(wire, backend, portico):
    with running_backend() as elsewhere:
        url = backend.url + PATH
        backend.on[SEND] = answers([{"text": url}, {"data": {"url": url}}, {"url": f"{elsewhere.url}/a.png"}])

        done = wire.send()

        assert portico.url not in json.dumps(done)
        assert done["artifacts"][0]["parts"][-1] == {"url": f"{elsewhere.url}/a.png"}


def test_neither_a_redirect_nor_a_move_of_the_agent_leads_elsewhere(wire, backend, org):
    link = link_in(wire.send())
    with running_backend() as elsewhere:
        backend.on[PATH] = responds(302, {}, Location=elsewhere.url + PATH)
        assert get(wire, link).status_code == 502

        moved = elsewhere.runtime(identity={"token": "the-new-token"})
        org.api.call("PATCH", f"/agents/{wire.agent.slug}", {"runtime": moved})

        assert get(wire, link).status_code == 404
        assert (len(backend.received(PATH)), elsewhere.received(PATH)) == (1, [])


def test_a_file_over_the_limit_is_refused_or_broken_off(wire, backend):
    def endless(request):
        request.begin(200, "application/octet-stream")
        with suppress(OSError):
            while True:
                request.write(bytes(1 << 20))

    link = link_in(wire.send())
    backend.on[PATH] = responds(200, b"", **{"Content-Length": LIMIT + 1})
    refused = get(wire, link)
    assert (refused.status_code, str(LIMIT) in refused.text) == (502, True)

    backend.on[PATH] = endless
    with pytest.raises(httpx.TransportError):
        get(wire, link)
