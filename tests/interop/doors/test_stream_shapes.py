"""A remote agent's notes, artifacts and pauses, in a stream whose grant asks for whole answers."""

import pytest

from support.callers import message
from support.scripted_backend import SEND, answers, chunk, in_turn, status, streams, task
from support.tasks import COMPLETED, INPUT_REQUIRED, WORKING, text_of


@pytest.fixture
def wire(front, org):
    wire = front()
    org.api.call("PUT", f"/agents/{wire.agent.slug}/grants/{wire.agent.key_id}", {"streaming": "whole"})
    return wire


def texts(events):
    """Every text after the opening task, with the state or the artifact that carries it."""
    found = []
    for event in events[1:]:
        if artifact := event.get("artifactUpdate", {}).get("artifact"):
            found.append((artifact["name"], text_of(artifact["parts"])))
        elif said := event["statusUpdate"]["status"].get("message"):
            found.append((event["statusUpdate"]["status"]["state"], text_of(said["parts"])))
    return found


def test_each_artifact_comes_once_and_a_progress_note_does_not(wire, backend):
    report = {"artifactId": "report", "name": "report"}
    backend.on[SEND] = streams(
        {"task": task()},
        chunk("A draft"),
        status(WORKING, "Checking"),
        chunk("Hel"),
        chunk("Q3 ", **report),
        chunk("lo", append=True),
        chunk("rose", append=True, **report),
        status(COMPLETED),
    )
    events = list(wire.stream())

    stored = wire.get(events[0]["task"]["id"])["artifacts"]
    assert texts(events) == [(artifact["name"], text_of(artifact["parts"])) for artifact in stored]
    assert texts(events)[0][1].startswith("Hello")


def test_a_client_that_cannot_take_text_back_gets_a_rewritten_answer_once_by_default(front, backend):
    wire = front()
    wire.headers["User-Agent"] = "litellm/1.115.1"
    backend.on[SEND] = streams({"task": task()}, chunk("Let me look."), chunk("It is 12."), status(COMPLETED))

    assert texts(list(wire.stream())) == [("response", "It is 12.")]


def test_a_pause_gives_the_text_so_far_and_its_question(wire, backend):
    asks = streams({"task": task()}, chunk("Two "), chunk("towns.", append=True), status(INPUT_REQUIRED, "Which?"))
    backend.on[SEND] = in_turn(asks, answers("Sunny."))
    first = list(wire.stream())
    assert texts(first) == [("response", "Two towns."), (INPUT_REQUIRED, "Which?")]

    task_id = first[0]["task"]["id"]
    second = list(wire.events(SEND, message=message("Oslo", taskId=task_id)))
    assert texts(second) == [("response", text_of(wire.get(task_id)["artifacts"][0]["parts"]))]
    assert texts(second)[0][1].endswith("Sunny.")
