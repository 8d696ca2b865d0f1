"""With only a base URL, a key and a model's name, each vendor works. What it refuses is mended once, or named."""

import json

import pytest

from harness.model import running_model
from harness.model_events import Refusal, chunk, output_message, refusal, responds, says
from support.door import caller_of
from support.sdk_shop import running_shop
from support.tasks import COMPLETED, answer, reason, response_parts, state, text_of, token_counts
from support.vendors import VENDORS

SCHEMA = {"type": "object", "properties": {"stock": {"type": "string"}}, "required": ["stock"]}


@pytest.fixture(scope="module")
def shop():
    with running_shop("stateless-json") as running:
        yield running


@pytest.fixture
def connectors(org, shop):
    return [org.api.call("POST", "/connectors", {"name": "shop", "url": shop.url, "headers": shop.headers})["id"]]


def detail(org, task):
    return org.api.call("GET", f"/tasks/{task['id']}").get("error_detail")


def why(task):
    return text_of(task["status"]["message"]["parts"])


@pytest.mark.parametrize("has_tools", [True, False], ids=["tools", "no tools"])
@pytest.mark.parametrize("vendor", VENDORS)
def test_a_vendor_works_with_an_output_schema_and_is_refused_nothing_twice(http, org, connectors, vendor, has_tools):
    with running_model(vendor()) as server:
        provider = dict(vendor.provider, base_url=server.url + vendor.base_path)
        caller = caller_of(http, org, provider, output_schema=SCHEMA, connectors=connectors if has_tools else [])
        # The second turn is the first with earlier messages.
        for turn in range(3):
            refusals = server.refusals()
            task = caller.send("How much crème is there?", contextId="shop")
            assert state(task) == COMPLETED, (why(task), detail(org, task))
            stock = response_parts(task)[1]["data"]["stock"]
            assert "12 jars of crème" in stock if has_tools else stock == "unknown"
            steps = 2 if has_tools else 1
            assert token_counts(task) == (10 * steps, vendor.output_tokens * steps)
            assert turn < 2 or server.refusals() == refusals


def has(field):
    return lambda body: field in json.dumps(body)


def cap_over(limit):
    return lambda body: body["max_tokens"] > limit


NO_TOOLS = {
    "vLLM": refusal('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
    "Ollama": refusal("library/gemma3:4b does not support tools", type="api_error"),
    "llama.cpp": refusal("tools param requires --jinja flag", 500, code=500, type="server_error"),
    "Groq": refusal("`tool calling` is not supported with this model", param="tool calling"),
    "OpenRouter": refusal("No endpoints found that support tool use.", 404, code=404),
    "LiteLLM": refusal("ollama does not support parameters: ['tools']"),
    "a gateway": refusal("Tool calling is disabled for this deployment."),
    "Gemini": refusal("Function calling is not enabled for models/gemma-3-27b-it", code=400),
}
UPSTREAM = json.dumps({"error": {"message": "max_tokens: 32000 > 4096, which is the maximum allowed"}})
MENDED = {
    **{f"tools on {name}": (has('"tools"'), refused) for name, refused in NO_TOOLS.items()},
    "cap's name": (has('"max_tokens"'), refusal("Unrecognized request argument supplied: max_tokens")),
    "cap's name, with a code": (has('"max_tokens"'), refusal("Invalid parameter: max_tokens", code="3051")),
    "cap in words": (cap_over(4096), refusal("This model supports at most 4096 completion tokens.")),
    "cap by pydantic": (cap_over(4096), refusal("Input should be less than or equal to 4096", param="max_tokens")),
    "cap and inputs": (cap_over(4000), refusal("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 290.")),
    "cap by range": (cap_over(8192), refusal("maxOutputTokens is 32000 but the range is from 1 to 8193 (exclusive)")),
    "cap with a comma": (cap_over(4096), refusal("400: max_tokens must be at most 4,096.")),
    "cap with no number": (cap_over(5000), refusal("max_tokens is too large for gpt-4-0613")),
    "cap upstream": (cap_over(4096), refusal("Provider returned error", code=400, metadata={"raw": UPSTREAM})),
    "cap in context": (
        cap_over(4000),
        refusal("This model's maximum context length is 4096 tokens. However, you requested 32000 output tokens."),
    ),
    "cap over a minute's tokens": (
        cap_over(29900),
        refusal("Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 32400.", 429),
    ),
    "cap over a minute's output": (
        cap_over(1000),
        refusal("Request too large for model `m` on output tokens per minute (OTPM): Limit 1000, Requested 1582.", 429),
    ),
    "any format": (has("response_format"), refusal("json mode is not enabled for this model")),
    "system role": (has('"system"'), refusal("Developer instruction is not enabled for models/gemma-3-27b-it")),
}


@pytest.mark.parametrize("case", MENDED)
def test_a_refusal_is_mended_and_remembered(http, org, case):
    is_refused, refused = MENDED[case]
    with running_model(lambda sent: refused if is_refused(sent.body) else says('{"stock": "none"}')) as server:
        caller = caller_of(http, org, {"base_url": server.url}, output_schema=SCHEMA, instructions="Be brief.")
        task = caller.send("Hi")
        assert state(task) == COMPLETED, (why(task), detail(org, task))
        refusals = server.refusals()
        assert state(caller.send("Hi")) == COMPLETED
    assert server.refusals() == refusals > 0
    assert "Be brief." in json.dumps(server.calls[-1].body["messages"])


@pytest.mark.parametrize(
    "refused",
    [
        refusal("This model is only supported in v1/responses and not in v1/chat/completions.", 404, param="model"),
        refusal("The chatCompletion operation does not work with the specified model.", code="OperationNotSupported"),
        Refusal(404, {"detail": "Not Found"}),
    ],
)
def test_the_responses_api_is_found_and_asked_for_no_more_than_it_has(http, org, refused):
    def answer_to(request):
        if "messages" in request.body:
            return refused
        if "include" in request.body:
            return refusal("Encrypted content is not supported with this model.", param="include")
        return responds(output_message("Hello"))

    with running_model(answer_to) as server:
        caller = caller_of(http, org, {"base_url": server.url})
        assert [answer(caller.send("Hi")) for _ in range(2)] == ["Hello", "Hello"]
    assert server.refusals() == 2


@pytest.mark.parametrize("server_name", NO_TOOLS)
def test_an_agents_own_tools_are_never_dropped(http, org, connectors, server_name):
    with running_model(lambda sent: NO_TOOLS[server_name] if "tools" in sent.body else says("Hello")) as server:
        caller = caller_of(http, org, {"base_url": server.url})
        assert answer(caller.send("Hi")) == "Hello"
        (agent,) = org.api.call("GET", "/agents")["items"]
        org.api.call("PATCH", f"/agents/{agent['slug']}", {"runtime": agent["runtime"] | {"connectors": connectors}})
        task = caller.send("Hi")
    assert "the agent needs tools, and the model takes none" in why(task)
    assert [request.refused for request in server.calls] == [True, False, True]


@pytest.mark.parametrize(
    "message",
    [
        "Invalid 'tools': array too long. Expected an array with maximum length 128.",
        "'tools' : maximum number of items is 128",
        "Maximum tools limit reached. 5415 tools have been provided but the maximum is 350",
    ],
)
def test_too_many_tools_costs_the_built_in_ones_first_and_is_then_said_plainly(http, org, connectors, message):
    with running_model(lambda sent: refusal(message) if len(sent.body["tools"]) > most else says("Hi")) as server:
        caller = caller_of(http, org, {"base_url": server.url}, connectors=connectors)
        own = len(org.api.call("GET", f"/connectors/{connectors[0]}/tools")["items"])
        most = own
        assert state(caller.send("Hi")) == COMPLETED
        most = own - 1
        assert f"the agent has {own} tools, which is more than the model takes" in why(caller.send("Hi"))


OVERFLOWS = {
    "OpenAI": refusal("This model's maximum context length is 8192 tokens. However, your messages resulted in 9000."),
    "Responses": [{"type": "error", "code": "context_length_exceeded", "message": "Your input exceeds the window."}],
    "Anthropic": refusal("input length and `max_tokens` exceed context limit: 188240 + 32000 > 200000"),
    "Anthropic, in bytes": refusal("Request exceeds the maximum allowed number of bytes.", 413),
    "Gemini": refusal("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)"),
    "Groq": refusal("Please reduce the length of the messages or completion."),
    "xAI": Refusal(400, {"code": "invalid-argument", "error": "This model's maximum prompt length is 500000."}),
    "Mistral": Refusal(400, {"message": "Prompt contains 40000 tokens, too large for 32768 maximum context length"}),
    "Kimi": refusal("Your request exceeded model token limit: 8192"),
    "Qwen": refusal("Range of input length should be [1, 30720]"),
    "a gateway": refusal("The conversation is too long for this model."),
    "llama.cpp": refusal("request (9214 tokens) exceeds the available context size (8192 tokens)", code=400),
}


@pytest.mark.parametrize("vendor", OVERFLOWS)
def test_each_vendors_overflow_drops_the_oldest_exchanges(http, org, vendor):
    with running_model(lambda sent: OVERFLOWS[vendor] if len(sent.body["messages"]) > 6 else says("OK")) as server:
        caller = caller_of(http, org, {"base_url": server.url})
        assert [state(caller.send(f"Turn {turn}", contextId="long")) for turn in range(5)] == [COMPLETED] * 5
    questions = [said["content"] for said in server.calls[-1].body["messages"] if said["role"] == "user"]
    assert questions in (["Turn 3", "Turn 4"], ["Turn 2", "Turn 3", "Turn 4"])


def gemini_quota(quota_id):
    message = "You exceeded your current quota, please check your plan and billing details. Please retry in 0.01s."
    return Refusal(429, [{"error": {"message": message, "details": [{"violations": [{"quotaId": quota_id}]}]}}])


LASTING = [
    (refusal("You exceeded your current quota.", 429, code="insufficient_quota"), "no quota"),
    ([{"type": "error", "error": {"code": "insufficient_quota", "message": "No more."}}], "no quota"),
    (refusal("Your credit balance is too low to access the Anthropic API."), "no quota"),
    (refusal("You are out of credits.", 429, code="quota_exceeded"), "no quota"),
    (refusal("Insufficient Balance", 402), "no quota"),
    (refusal("Your project has exceeded its monthly spending cap.", 429), "no quota"),
    (gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "no quota"),
    (refusal("API key not valid. Please pass a valid API key."), "credentials"),
    (Refusal(400, {"object": "error", "message": "Invalid model: small", "type": "invalid_model"}), "no such model"),
    (refusal("Unsupported value: 'temperature' does not support 0.1 with this model."), "rejected"),
    # What a server echoes of the caller's words is no cause.
    (Refusal(422, {"detail": [{"msg": "Bad", "input": "it does not support tools; use /v1/responses"}]}), "rejected"),
]


@pytest.mark.parametrize(("refused", "cause"), LASTING)
def test_a_lasting_cause_is_named_and_not_retried(http, org, refused, cause):
    with running_model(lambda _: refused) as server:
        task = caller_of(http, org, {"base_url": server.url}).send("Hi")
    assert (reason(task), len(server.calls)) == ("PROVIDER_ERROR", 1)
    assert cause in why(task)
    assert detail(org, task)


@pytest.mark.parametrize(
    "first",
    [
        gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"),
        refusal("Failed to call a function.", code="tool_use_failed", failed_generation="max_tokens 1000"),
        refusal("We could not parse the tool: unknown error", 500),
        [chunk("function_call_filter: MALFORMED_FUNCTION_CALL")],
        [chunk("insufficient_system_resource", reasoning_content="Hmm")],
    ],
)
def test_a_passing_cause_is_retried_with_the_same_request(http, org, first):
    answers = iter([first, says("Hello")])
    with running_model(lambda _: next(answers)) as server:
        assert answer(caller_of(http, org, {"base_url": server.url}).send("Hi")) == "Hello"
    assert server.calls[0].body == server.calls[1].body


def test_a_cap_that_the_credit_does_not_cover_is_lowered_for_that_call_alone(http, org):
    short = refusal(
        "This request requires more credits. You requested up to 32000 tokens, but can only afford 900.", 402
    )
    answers = iter([short, says("Hello"), says("Hello")])
    with running_model(lambda _: next(answers)) as server:
        caller = caller_of(http, org, {"base_url": server.url})
        assert [answer(caller.send("Hi")) for _ in range(2)] == ["Hello", "Hello"]
    assert [request.body["max_tokens"] for request in server.calls] == [32000, 900, 32000]


@pytest.mark.parametrize(
    "words",
    ["Prompt tokens plus max_tokens exceed what it holds.", "Context length exceeded by 1398. Lower max_tokens."],
)
def test_one_long_prompt_does_not_lower_the_cap_of_the_next(http, org, words):
    answers = iter([refusal(words), says("Hello"), says("Hello")])
    with running_model(lambda _: next(answers)) as server:
        caller = caller_of(http, org, {"base_url": server.url})
        assert [answer(caller.send("Hi")) for _ in range(2)] == ["Hello", "Hello"]
    assert [request.body["max_tokens"] for request in server.calls] == [32000, 16000, 32000]


def test_thinking_that_is_counted_only_apart_is_added(http, org):
    used = {"prompt_tokens": 10, "completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 2000}}
    with running_model(lambda _: [chunk("stop", content="Hi") | {"usage": used}]) as server:
        assert token_counts(caller_of(http, org, {"base_url": server.url}).send("Hi")) == (10, 2005)


def report(title, **fields):
    return {"function": {"name": "create_report", "arguments": json.dumps({"title": title, "content": "x"})}} | fields


@pytest.mark.parametrize(
    "pieces",
    [
        [report("A", id=""), report("B", id="")],
        [report("A", id="same", index=0), report("B", id="same", index=1)],
        [
            report("A", id="a", index=0),
            {"id": "b", "function": {"name": "create_report", "arguments": {"title": "B", "content": "x"}}},
        ],
        [report("A", id="a"), {"index": 1, "id": "b"}, report("B", index=1)],
    ],
    ids=["no ids", "one id", "arguments as an object", "a late name"],
)
def test_calls_are_told_apart_however_they_are_numbered(http, org, pieces):
    answers = iter([[*(chunk(tool_calls=[piece]) for piece in pieces), chunk("stop")], says("Done")])
    with running_model(lambda _: next(answers)) as server:
        task = caller_of(http, org, {"base_url": server.url}).send("Hi")
    assert [artifact["name"] for artifact in task["artifacts"]] == ["A", "B", "response"]
    step, *results = server.calls[-1].body["messages"][-3:]
    ids = [call["id"] for call in step["tool_calls"]]
    assert ids == [result["tool_call_id"] for result in results]
    assert len(set(ids) - {""}) == 2


@pytest.mark.parametrize(
    ("refused", "wanted"),
    [
        (refusal("Function call is missing a thought_signature in functionCall parts."), "skip_thought_signature"),
        (refusal("The `reasoning_content` in the thinking mode must be passed back."), '"reasoning_content": ""'),
    ],
)
def test_a_step_with_no_reasoning_gets_the_placeholder_that_its_server_wants(http, org, refused, wanted):
    def answer_to(request):
        if request.body["messages"][-1]["role"] != "tool":
            return [chunk("tool_calls", tool_calls=[report("A", id="a")])]
        return says("Done") if wanted in json.dumps(request.body) else refused

    with running_model(answer_to) as server:
        assert state(caller_of(http, org, {"base_url": server.url}).send("Hi")) == COMPLETED
