"""A model's script for each vendor, as strict as its SDK, docs and public bug reports say that it is.

Each calls the tool `stock` if it is offered, and then answers with JSON that quotes the result.
"""

import json
import re

from harness.model_events import Refusal, chunk, claude_says, output_message, refusal, responds, usage

KEY = "not-a-real-key"
ARGUMENTS = {"item": "crème"}
CALL_ID = "a1B2c3D4e"


def answer_with(result):
    return json.dumps({"stock": result or "unknown"})


class Chat:
    """What the chat completions servers have in common. A subclass adds its own ways."""

    provider = (("kind", "openai"),)
    base_path = "/v1"
    route = "/v1/chat/completions"
    # Fields of the step's message and of its call, which must come back as they are.
    message_fields = ()
    call_fields = ()
    # Tokens for each step.
    output_tokens = 5

    def __call__(self, request):
        if request.path != self.route:
            return refusal("Resource not found", 404)
        if not self.has_key(request.headers):
            return refusal("Wrong key", 401)
        body = request.body
        return self.refuse(body) or self.check_replay(body) or self.generate(body)

    def has_key(self, headers):
        return headers["Authorization"] == f"Bearer {KEY}"

    def refuse(self, body):
        return None

    def check_replay(self, body):
        for step in (message for message in body["messages"] if message.get("tool_calls")):
            (call,) = step["tool_calls"]
            extra = {name: step[name] for name in step.keys() - {"role", "content", "tool_calls"}}
            extra_of_call = {name: call[name] for name in call.keys() - {"id", "type", "function"}}
            if (extra, extra_of_call, call["id"]) != (dict(self.message_fields), dict(self.call_fields), CALL_ID):
                return refusal(f"The step came back changed: {step}")
        return None

    def can_call(self, body):
        return any(tool["function"]["name"] == "stock" for tool in body.get("tools", []))

    def generate(self, body):
        result = next((message["content"] for message in body["messages"] if message["role"] == "tool"), None)
        if result or not self.can_call(body):
            return self.thinking() + self.answer(answer_with(result))
        function = {"name": "stock", "arguments": json.dumps(ARGUMENTS)}
        call = {"index": 0, "id": CALL_ID, "type": "function", "function": function, **dict(self.call_fields)}
        return self.thinking() + self.calling(call)

    def thinking(self):
        return [chunk(**{name: piece}) for name, text in self.message_fields for piece in (text[:3], text[3:])]

    def answer(self, text):
        return [chunk(content=text), *self.ending("stop")]

    def calling(self, call):
        return [chunk(tool_calls=[call]), *self.ending("tool_calls")]

    def ending(self, finish_reason):
        return [chunk(finish_reason), {"choices": [], "usage": usage()}]


class OpenAi(Chat):
    """GPT-5.6 behind a gateway, so that nothing can be told from the host."""

    responses_route = "/v1/responses"
    reasoning = (("type", "reasoning"), ("id", "rs_1"), ("summary", []), ("encrypted_content", "ZW5j"))

    def __call__(self, request):
        if request.path != self.responses_route or not self.has_key(request.headers):
            return super().__call__(request)
        body = request.body
        result = next((item["output"] for item in body["input"] if item["type"] == "function_call_output"), None)
        if body["store"] or any(tool["strict"] for tool in body["tools"]):
            return refusal("This stand-in stores nothing, and has no strict mode.")
        if result and body["input"][-3] != dict(self.reasoning):
            return refusal("Item 'fc_1' of type 'function_call' was provided without its required item: 'rs_1'.")
        if result or all(tool["name"] != "stock" for tool in body["tools"]):
            comment = output_message("Here it is.") | {"phase": "commentary"}
            return responds(dict(self.reasoning), comment, output_message(answer_with(result)))
        call = {"type": "function_call", "id": "fc_1", "call_id": CALL_ID, "name": "stock"}
        return responds(dict(self.reasoning), call | {"arguments": json.dumps(ARGUMENTS)})

    def refuse(self, body):
        if "max_tokens" in body:
            message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
            return refusal(f"Unsupported parameter: {message}", param="max_tokens", code="unsupported_parameter")
        message = "Function tools with reasoning_effort are not supported for small in /v1/chat/completions."
        return refusal(f"{message} Please use /v1/responses instead.", param="reasoning_effort")


class AzureDeployment(OpenAi):
    base_path = "/openai/deployments/small/chat/completions?api-version=2025-04-01-preview"
    route = base_path
    responses_route = "/openai/responses?api-version=2025-04-01-preview"

    def has_key(self, headers):
        return headers["api-key"] == KEY

    def refuse(self, body):
        return refusal("The requested operation is unsupported.")


class AzureOldVersion(AzureDeployment):
    base_path = "/openai?api-version=2024-10-21"
    route = "/openai/deployments/small/chat/completions?api-version=2024-10-21"
    responses_route = "/openai/v1/responses"


class AzureV1(Chat):
    """GPT-4o."""

    base_path = "/openai/v1/"
    route = "/openai/v1/chat/completions"
    has_key = AzureDeployment.has_key

    def refuse(self, body):
        if (cap := body["max_tokens"]) > 16384:
            message = f"max_tokens is too large: {cap}. This model supports at most 16384 completion tokens"
            return refusal(f"{message}, whereas you provided {cap}.", param="max_tokens")
        return None

    def thinking(self):
        return [{"choices": [], "prompt_filter_results": []}]


class Foundry(Chat):
    """An open model with no parser for its reasoning."""

    base_path = "/models?api-version=2024-05-01-preview"
    route = "/models/chat/completions?api-version=2024-05-01-preview"
    has_key = AzureDeployment.has_key

    def refuse(self, body):
        return refusal("Unknown parameter: 'stream_options'") if "stream_options" in body else None

    def thinking(self):
        return [chunk(content="<think>"), chunk(content="Hmm.</think>\n\n")]


class Gemini(Chat):
    base_path = "/v1beta/openai/"
    route = "/v1beta/openai/chat/completions"
    call_fields = (("extra_content", {"google": {"thought_signature": "c2lnbmVk"}}),)
    output_tokens = 205

    def refuse(self, body):
        if "response_format" in body and "tools" in body:
            message = "Function calling with a response mime type: 'application/json' is unsupported"
            return Refusal(400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])
        return None

    def calling(self, call):
        del call["index"]
        return [chunk(tool_calls=[call]), *self.ending("stop")]

    def ending(self, finish_reason):
        return [chunk(finish_reason) | {"usage": usage(total=215)}]


class DeepSeek(Chat):
    base_path = ""
    route = "/chat/completions"
    message_fields = (("reasoning_content", "Check the stock."),)

    def refuse(self, body):
        if body["max_tokens"] > 8192:
            return refusal("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")
        if body.get("response_format", {}).get("type") == "json_schema":
            return refusal("This response_format type is unavailable now")
        if any(said["role"] == "assistant" and "reasoning_content" not in said for said in body["messages"]):
            return refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None


class Mistral(Chat):
    def refuse(self, body):
        if "stream_options" in body:
            fault = {
                "type": "extra_forbidden",
                "loc": ["body", "stream_options"],
                "msg": "Extra inputs are not permitted",
            }
            return Refusal(422, {"object": "error", "message": {"detail": [fault | {"input": body}]}})
        for step in (message for message in body["messages"] if message.get("tool_calls")):
            if step["content"] != [self.thought("Check the stock.")]:
                return refusal(f"The step came back changed: {step}")
            if not re.fullmatch("[a-zA-Z0-9]{9}", step["tool_calls"][0]["id"]):
                return refusal("Tool call id must be a-z, A-Z, 0-9, with a length of 9.")
        return None

    def thought(self, text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    def thinking(self):
        return [chunk(content=[self.thought("Check ")]), chunk(content=[self.thought("the stock.")])]

    def answer(self, text):
        return [chunk(content=[{"type": "text", "text": text[:4]}]), *super().answer(text[4:])]


class Groq(Chat):
    base_path = "/openai/v1"
    route = "/openai/v1/chat/completions"
    message_fields = (("reasoning", "Check the stock."),)

    def refuse(self, body):
        if body["max_tokens"] > 16384:
            message = "`max_tokens` must be less than or equal to `16384`, the maximum value for `max_tokens` is less"
            return refusal(f"{message} than the `context_window` for this model", param="max_tokens")
        if (requested := body["max_tokens"] + len(json.dumps(body)) // 4) > 6000:
            message = "Request too large for model `llama-3.3-70b` on tokens per minute (TPM): Limit 6000, Requested"
            return refusal(f"{message} {requested}, please reduce your message size.", 413, code="rate_limit_exceeded")
        if "response_format" in body and "tools" in body:
            return refusal("json mode cannot be combined with tool/function calling")
        return None

    def ending(self, finish_reason):
        return [chunk(finish_reason) | {"x_groq": {"usage": usage()}}]


class XAi(Chat):
    message_fields = (("reasoning_content", "Check the stock."),)
    output_tokens = 205

    def ending(self, finish_reason):
        return [
            chunk("" if finish_reason == "tool_calls" else finish_reason),
            {"choices": [], "usage": usage(total=215)},
        ]


class OpenRouter(Chat):
    base_path = "/api/v1"
    route = "/api/v1/chat/completions"
    detail = (("type", "reasoning.text"), ("format", "anthropic-claude-v1"), ("index", 0))
    encrypted = (("type", "reasoning.encrypted"), ("data", "ZW5j"), ("index", 0))
    message_fields = (
        ("reasoning", "Check the stock."),
        ("reasoning_details", [dict(detail, text="Check the stock.", signature="c2lnbmVk"), dict(encrypted)]),
    )

    def refuse(self, body):
        cap, prompt = body["max_tokens"], len(json.dumps(body)) // 4
        if cap + prompt > 32000:
            message = f"This endpoint's maximum context length is 32000 tokens. However, you requested {cap + prompt}"
            return refusal(f"{message} tokens ({prompt} of text input, {cap} in the output).", code=400)
        return None

    def thinking(self):
        words = [
            chunk(reasoning=text, reasoning_details=[dict(self.detail, text=text)]) for text in ("Check ", "the stock.")
        ]
        return [*words, chunk(reasoning_details=[dict(self.detail, signature="c2lnbmVk"), dict(self.encrypted)])]


class Vllm(Chat):
    """With tool calling switched on. A format is enforced on every token, which leaves no way to call a tool."""

    def refuse(self, body):
        if (cap := body["max_tokens"]) > 8192:
            return refusal(f"max_tokens={cap} cannot be greater than max_model_len=max_total_tokens=8192.", code=400)
        return None

    def can_call(self, body):
        return super().can_call(body) and "response_format" not in body


class Ollama(Chat):
    message_fields = (("reasoning", "Check the stock."),)

    def can_call(self, body):
        return super().can_call(body) and "response_format" not in body


class Anthropic:
    provider = (("kind", "anthropic"),)
    base_path = ""
    output_tokens = 5
    thinking = (("type", "thinking"), ("thinking", "Check the stock."), ("signature", "c2lnbmVk"))

    def __call__(self, request):
        body = request.body
        if (request.path, request.headers["x-api-key"]) != (f"{self.base_path}/v1/messages", KEY):
            return refusal("invalid x-api-key", 401)
        if (cap := body["max_tokens"]) > 8192:
            return refusal(
                f"max_tokens: {cap} > 8192, which is the maximum allowed number of output tokens for c-20241022"
            )
        last = body["messages"][-1]["content"][0]
        result = last["content"] if last["type"] == "tool_result" else None
        if result and body["messages"][-2]["content"][0] != dict(self.thinking):
            return refusal("The step came back changed.")
        if result or all(tool["name"] != "stock" for tool in body["tools"]):
            return claude_says(dict(self.thinking), {"type": "text", "text": f"```json\n{answer_with(result)}\n```"})
        call = {"type": "tool_use", "id": "toolu_1", "name": "stock", "input": ARGUMENTS}
        return claude_says(dict(self.thinking), call, stop_reason="tool_use")


class ClaudeOnFoundry(Anthropic):
    base_path = "/anthropic"


VENDORS = [
    *(OpenAi, AzureDeployment, AzureOldVersion, AzureV1, Foundry, Anthropic, ClaudeOnFoundry, Gemini, DeepSeek),
    *(Mistral, Groq, XAi, OpenRouter, Vllm, Ollama),
]
