"""Plain JSON-RPC with a key, and the coordination routes."""

import json
from contextlib import contextmanager

from support.callers import message


class Rpc:
    def __init__(self, http, url, key):
        self.http, self.url, self.key = http, url, key
        self.headers = {"Authorization": f"Bearer {key}"}

    def post(self, method, headers=None, query=None, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method} | ({"params": params} if params else {})
        return self.http.post(self.url, json=body, params=query, headers=self.headers | (headers or {}))

    def call(self, method, **params):
        response = self.post(method, **params)
        assert response.status_code == 200, response.text
        assert "error" not in response.json(), response.text
        return response.json()["result"]

    def error(self, method, **params):
        """The HTTP status and the JSON-RPC code."""
        response = self.post(method, **params)
        assert "error" in response.json(), response.text
        return response.status_code, response.json()["error"]["code"]

    def send(self, content, *, immediately=False, headers=None, **fields):
        params = {"message": message(content, **fields), "configuration": {"returnImmediately": immediately}}
        return self.call("SendMessage", headers=headers, **params)["task"]

    def task(self, task_id):
        return self.call("GetTask", id=task_id)


class Door(Rpc):
    def __init__(self, http, portico, org, slugs, scopes=("coordinate",)):
        key = org.api.call("POST", "/keys", {"name": "Coordinator", "scopes": list(scopes), "agents": list(slugs)})
        self.base, self.key_id = f"{portico.url}/api/a2a", key["id"]
        self.card_url = f"{self.base}/card"
        super().__init__(http, f"{self.base}/rpc", key["key"])

    def get(self, path, **query):
        return self.http.get(self.base + path, params=query, headers=self.headers)

    def message(self, text, metadata=None, **fields):
        body = {"message": {"role": "user", "parts": [{"kind": "text", "text": text}], **fields}}
        body |= {"metadata": metadata} if metadata else {}
        return self.http.post(f"{self.base}/message", json=body, headers=self.headers)

    def data(self, method, **params):
        result = self.call(method, **params)
        assert result["success"] is True, result
        return result["data"]

    def failure(self, method, **params):
        result = self.call(method, **params)
        assert result["success"] is False, result
        return result["error"]

    def agents(self):
        return {agent["name"]: agent for agent in self.data("list_agents")}

    def copy(self, name, role):
        return self.data("create_agent", name=name, role=role)["agentId"]

    def new_session(self, **params):
        return self.call("session/new", **params)["sessionId"]

    def prompt(self, session, text):
        return self.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])

    @contextmanager
    def events(self, session):
        with self.http.stream("GET", self.url, params={"sessionId": session}, headers=self.headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def caller_of(http, org, provider, **runtime):
    """Exposes an agent on a new provider, which has only what `provider` adds to a key."""
    provider = {"name": "Models", "kind": "openai", "api_key": "not-a-real-key"} | provider
    provider_id = org.api.call("POST", "/providers", provider)["id"]
    agent = org.expose("Clerk", {"kind": "llm", "provider": provider_id, "model": "small"} | runtime, rate_limit=0)
    return Rpc(http, agent.endpoint_url, agent.key)
