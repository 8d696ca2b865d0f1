"""Reading tasks and their streams, in the JSON form of A2A 1.0."""

WORKING = "TASK_STATE_WORKING"
INPUT_REQUIRED = "TASK_STATE_INPUT_REQUIRED"
COMPLETED = "TASK_STATE_COMPLETED"
CANCELED = "TASK_STATE_CANCELED"


def state(task):
    return task["status"]["state"]


def reason(task):
    """Why it did not complete, or None."""
    return task["status"].get("message", {}).get("metadata", {}).get("portico/reason")


def response_parts(task):
    (artifact,) = task["artifacts"]
    assert artifact["name"] == "response"
    return artifact["parts"]


def text_of(parts):
    return "".join(part["text"] for part in parts)


def answer(task):
    return text_of(response_parts(task))


def token_counts(task):
    usage = task["metadata"]["portico/usage"]
    return usage["inputTokens"], usage["outputTokens"]


class Stream:
    """Follows a task's events as a client would, and checks the rules that every stream must keep."""

    def __init__(self, events):
        self._events = events
        first = next(events)
        assert "task" in first, f"a stream starts with the task, not {first}"
        self.task = first["task"]
        assert self.task["id"]
        assert self.task["contextId"]
        self.state = state(self.task)
        self.status_updates = []
        self.chunks = []
        self._artifacts = {each["artifactId"]: list(each["parts"]) for each in self.task.get("artifacts", [])}

    @property
    def parts(self):
        return [part for parts in self._artifacts.values() for part in parts]

    @property
    def text(self):
        return text_of(self.parts)

    def read_until(self, text):
        """Read until the answer so far is `text`."""
        while self.text != text:
            assert text.startswith(self.text)
            event = next(self._events, None)
            assert event, f"the stream ended as {self.state}, with {self.text!r}"
            self._apply(event)

    def read_to_end(self):
        for event in self._events:
            self._apply(event)
        return self

    def _apply(self, event):
        ((kind, update),) = event.items()
        assert kind in ("statusUpdate", "artifactUpdate")
        assert (update["taskId"], update["contextId"]) == (self.task["id"], self.task["contextId"])
        assert self.state not in (COMPLETED, CANCELED), f"{event} came after the task ended"
        if kind == "statusUpdate":
            self.state = state(update)
            self.status_updates.append(update)
        else:
            artifact = update["artifact"]
            assert update.get("append", False) == (artifact["artifactId"] in self._artifacts)
            self._artifacts.setdefault(artifact["artifactId"], []).extend(artifact.get("parts", []))
            self.chunks.append(update)
