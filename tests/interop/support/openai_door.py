"""The official OpenAI SDK as one agent's caller. It keeps the SDK's own retries."""

import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from harness.processes import PATIENCE_SECONDS


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


class Chat:
    def __init__(self, portico, agent, key=None, own_url=False):
        self.agent = agent
        self.url = f"{agent.endpoint_url}/openai" if own_url else f"{portico.url}/api/v1/openai"
        self.headers = {"Authorization": f"Bearer {key or agent.key}"}
        self.requests = 0
        http = openai.DefaultHttpxClient(trust_env=False, event_hooks={"request": [self._count]})
        self.client = openai.OpenAI(
            base_url=self.url, api_key=key or agent.key, timeout=PATIENCE_SECONDS, http_client=http
        )

    def create(self, messages, key=None, **options):
        """`key` is an `Idempotency-Key`."""
        if key:
            options["extra_headers"] = {"Idempotency-Key": key}
        return self.client.chat.completions.create(messages=messages, **{"model": self.agent.slug} | options)

    def ask(self, messages, stream=False, **options):
        """The completion. The SDK puts a streamed one together."""
        if not stream:
            return self.create(messages, **options)
        state, facts = ChatCompletionStreamState(), None
        for chunk in self.create(messages, stream=True, stream_options={"include_usage": True}, **options):
            state.handle_chunk(chunk)
            facts = getattr(chunk, "portico", facts)
        completion = state.current_completion_snapshot
        completion.portico = facts
        return completion

    def refusal(self, messages, **options):
        """The error's status, code and param. The SDK must have sent the request only once."""
        before = self.requests
        with pytest.raises(openai.APIStatusError) as raised:
            self.create(messages, **options)
        assert self.requests == before + 1
        return raised.value.status_code, raised.value.code, raised.value.param

    def _count(self, request):
        self.requests += 1
