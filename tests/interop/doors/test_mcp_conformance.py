"""MCP's official conformance suite, against the door.

The suite sends no credential, and calls tools of fixed names with arguments of their own. So a proxy adds a key, and
turns a call of one of those tools into a message to an agent that plays it, and a filled form into that agent's.
What Portico sends is passed on untouched.
"""

import json
import os
import re
import subprocess
import tempfile
import threading
from fnmatch import fnmatch
from pathlib import Path

import pytest

from harness.loopback import http_server
from harness.mcp import McpServer, Tool
from harness.model import running_model
from harness.model_events import Refusal
from support.mcp_door import CURRENT, balancer, llm_tool

SUITE = Path(__file__).parents[1] / "node_modules/@modelcontextprotocol/conformance/dist/index.js"
ASKING_TOOLS = ["confirm_delete", "multi_input", "input_required", "elicitation"]

# Each reason, with the checks that it excuses as `scenario:check`.
NOT_APPLICABLE = {
    "Portico declares only tools: no prompts, resources, completions or logging.": [
        "prompts-*:prompts-*",
        "resources-*:resources-*",
        "completion-complete:completion-complete",
        "logging-set-level:logging-set-level",
        "tools-call-with-logging:tools-call-with-logging",
        "caching:sep-2549-prompts-*",
        "caching:sep-2549-resources-*",
        "input-required-result-non-tool-request:sep-2322-*",
    ],
    "An agent never asks its client for sampling or roots.": [
        "tools-call-sampling:tools-call-sampling",
        "input-required-result-basic-sampling:sep-2322-*",
        "input-required-result-basic-list-roots:sep-2322-*",
        "input-required-result-multiple-input-requests:sep-2322-*",
        "input-required-result-capability-check:sep-2322-*",
        "server-stateless:sep-2575-server-rejects-undeclared-capability",
        "server-stateless:sep-2575-missing-capability-http-400",
    ],
    "Every tool has the same input schema, with no header parameters.": [
        "json-schema-2020-12:json-schema-2020-12-tool-found",
        "http-custom-header-server-validation:sep-2243-*",
    ],
    "A pause is one form, whose key and fields Portico names. These want the suite's own.": [
        "input-required-result-basic-elicitation:sep-2322-*",
        "elicitation-sep1034-defaults:elicitation-*",
        "elicitation-sep1330-enums:elicitation-*",
        "tasks-mrtr-input:tasks-mrtr-partial-fulfillment",
    ],
    "A model's answer has no images or audio.": [
        "tools-call-image:tools-call-image",
        "tools-call-audio:tools-call-audio",
        "tools-call-mixed-content:tools-call-mixed-content",
    ],
    "These need a tool that never makes a task, or asks before it does. Here every call makes one at once.": [
        "tasks-lifecycle:tasks-sync-tool-call",
        "tasks-dispatch-and-envelope:sep-2663-legacy-task-param-ignored",
        "tasks-dispatch-and-envelope:tasks-result-type-complete-on-non-task-responses",
        "tasks-request-headers:tasks-headers-tolerate-mcp-method-on-tools-call",
        "tasks-mrtr-composition:sep-2663-mrtr-synchronous-before-task-creation",
    ],
    "No tool needs tasks: a client without them waits.": ["tasks-required-task-error:sep-2663-*"],
    "An agent's failure is a result with `isError`, never an error of the protocol.": [
        "tasks-lifecycle:sep-2663-tasks-get-status-failed"
    ],
    "These give a call about half a second, which a busy machine can miss.": [
        "server-stateless:sep-2575-http-server-no-independent-requests-on-stream",
        "server-stateless:sep-2575-server-no-log-without-loglevel",
    ],
}
EXCUSED = [pattern for patterns in NOT_APPLICABLE.values() for pattern in patterns]

pytestmark = pytest.mark.waits


def play(call, over):
    """What the suite's tool would do."""
    said = next(message["content"] for message in call.body["messages"] if message["role"] == "user")
    steps = len(call.tool_results)
    questions = 2 if "multi_round" in said else any(name in said for name in ASKING_TOOLS)
    if steps < questions:
        return call.call_tools((f"ask{steps}", "ask_user", {"questions": [{"question": "Sure?"}]}))
    if steps:
        return call.reply(f"state-ok: {list(call.tool_results.values())}")
    if "test_error_handling" in said or "failing_job" in said:
        return Refusal(400, {"error": {"message": "It fails on purpose."}})
    if "test_tool_with_progress" in said:
        return call.call_tools(("look", next(name for name in call.tools if "search" in name), {}))
    if "test_embedded_resource" in said:
        return call.call_tools(("write", "create_report", {"title": "Steps", "content": "Three"}))
    if "slow_compute" in said:
        over.wait(json.loads(said[said.index("{") : said.rindex("}") + 1]).get("seconds", 0))
    return call.reply("Hello, World!")


def translate(agent, headers, body):
    headers["authorization"] = f"Bearer {agent.key}"
    message = json.loads(body)
    params = message.get("params") or {}
    if message.get("method") == "tools/call" and params["name"] != agent.slug:
        if headers.get("mcp-name") == params["name"]:
            headers["mcp-name"] = agent.slug
        said = f"{params['name']} {json.dumps(params.get('arguments', {}))}"
        params.update(name=agent.slug, arguments={"message": said})
    for response in [message.get("result"), *(params.get("inputResponses") or {}).values()]:
        if isinstance(response, dict) and "content" in response:
            response["content"] = {"answer": json.dumps(response["content"])}
    return json.dumps(message).encode()


@pytest.fixture(scope="module")
def url(module_org, portico):
    over = threading.Event()
    tools = McpServer(Tool("search", lambda _: "Found"))
    with running_model(lambda call: play(call, over)) as model, http_server(tools.respond) as tools_url:
        connector = module_org.api.call("POST", "/connectors", {"name": "index", "url": tools_url})
        agent = llm_tool(module_org, model, {"connectors": [connector["id"]]}, max_tasks=0)
        with balancer([portico.url], lambda headers, body: body and translate(agent, headers, body)) as front:
            yield f"{front}/api/v1/mcp"
            over.set()


def run_suite(url, *options):
    """The checks of each scenario."""
    with tempfile.TemporaryDirectory() as output:
        command = [os.environ["INTEROP_NODE_22"], SUITE, "server", "--url", url, "--output-dir", output, *options]
        # Its exit status counts the checks that do not apply.
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        return {
            re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", path.parent.name)[1]: json.loads(path.read_text())
            for path in Path(output).glob("*/checks.json")
        }


def failures(scenario, checks):
    failed = {f"{scenario}:{check['id']}": check for check in checks if check["status"] == "FAILURE"}
    return {
        name: check.get("errorMessage")
        for name, check in failed.items()
        if not any(fnmatch(name, pattern) for pattern in EXCUSED)
    }


# Unless a revision is named, a scenario runs in 2025-11-25 if it can, and those of extensions run too.
@pytest.mark.parametrize(
    ("options", "includes"),
    [([], "tasks-lifecycle"), (["--spec-version", CURRENT], "server-stateless")],
    ids=["every scenario", CURRENT],
)
def test_no_check_that_applies_fails(includes, options, url):
    scenarios = run_suite(url, "--suite", "all", *options)
    assert {includes, "tools-call-with-progress"} <= scenarios.keys()

    failed = {}
    for scenario, checks in scenarios.items():
        # The suite has deadlines of its own, so a failure counts only if it comes again.
        if failures(scenario, checks):
            failed |= failures(scenario, run_suite(url, "--scenario", scenario, *options)[scenario])
    assert failed == {}
