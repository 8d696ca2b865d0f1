"""The coordination routes and methods, each doing real work on an organization's agents."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from harness.management import DEFAULT_RUN_MICROS, ApiError, ExposedAgent, Organization
from harness.processes import PATIENCE_SECONDS, wait_until
from support.callers import message
from support.door import Door, Rpc
from support.tasks import CANCELED, COMPLETED, INPUT_REQUIRED, Stream, answer, state

SESSION_METHODS = ["session/new", "session/prompt", "session/cancel", "session/load"]
AGENT_METHODS = ["list_agents", "create_agent", "delegate_task", "message_agent"]
INVALID_PARAMS = (200, -32602)
TASK_NOT_FOUND = (200, -32001)


@dataclass
class Team:
    """Three echo agents, and a DEVELOPER that the scripted model answers for."""

    lead: ExposedAgent
    crafter: ExposedAgent
    gate: ExposedAgent
    developer: ExposedAgent

    @property
    def slugs(self):
        return [agent.slug for agent in vars(self).values()]


@pytest.fixture
def team(org, llm_agent):
    echoes = (org.expose(name, {"kind": "echo"}, rate_limit=0) for name in ("Lead", "Crafter", "Gate"))
    team = Team(*echoes, llm_agent)
    roles = {"CRAFTER": team.crafter.slug, "GATE": team.gate.slug, "DEVELOPER": team.developer.slug}
    org.api.call("PUT", "/coordination", {"default_agent": team.lead.slug, "roles": roles})
    return team


@pytest.fixture
def door(http, portico, org, team):
    return Door(http, portico, org, team.slugs)


def direct(door, agent):
    return Rpc(door.http, agent.endpoint_url, door.key)


def who_ran(door, team, task_id):
    agents = vars(team).values()
    (name,) = (agent.name for agent in agents if "result" in direct(door, agent).post("GetTask", id=task_id).json())
    return name


def finished(door, task_id):
    wait_until(lambda: state(door.task(task_id)) == COMPLETED, "the task to complete")
    return door.task(task_id)


def said_to(call):
    return [said["content"] for said in call.body["messages"] if said["role"] != "system"]


def test_the_card_is_public_and_names_no_tenant(http, door, team, org):
    response = http.get(door.card_url)

    card = response.json()
    skills = [skill["id"] for skill in card["skills"]]
    assert skills == ["agent-coordination", "software-development", "code-verification"]
    assert (card["url"], card["protocolVersion"], card["capabilities"]["streaming"]) == (door.url, "0.3.0", True)
    assert {(each["url"], each["protocolBinding"]) for each in card["supportedInterfaces"]} == {(door.url, "JSONRPC")}
    assert not [name for name in (org.id, *team.slugs) if name in response.text]


def test_initialize_and_method_list(door):
    hello = door.call("initialize")
    assert (hello["protocolVersion"], hello["agentInfo"].keys()) == ("0.3.0", {"name", "version"})
    assert hello["capabilities"] == {"sessions": True, "coordination": True}
    expected = {"initialize", "method_list", "SendMessage", "message/send", *SESSION_METHODS, *AGENT_METHODS}
    assert expected <= set(door.call("method_list")["methods"])
    assert door.error("no_such_method") == (200, -32601)


def test_every_route_needs_a_live_key_with_the_scope(http, portico, org, team, door):
    session, task_id = door.new_session(), door.send("Hello.")["id"]

    def statuses(caller):
        reads = (caller.get(path, sessionId=session) for path in ("/rpc", "/sessions", "/tasks", f"/tasks/{task_id}"))
        return {response.status_code for response in (caller.post("initialize"), caller.message("Hello."), *reads)}

    other = Door(http, portico, org, team.slugs)
    for headers, status in [
        ({}, 401),
        ({"Authorization": f"Bearer {org.api.token}"}, 401),
        ({"Authorization": f"Bearer {team.lead.key}"}, 403),
    ]:
        other.headers = headers
        assert statuses(other) == {status}
    org.api.call("DELETE", f"/keys/{door.key_id}")
    assert statuses(door) == {401}
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_settings_name_only_the_organizations_own_agents(portico, org, team):
    outsider = Organization.sign_up(portico.url)
    for settings in ({"default_agent": team.lead.slug}, {"roles": {"GATE": team.gate.slug}}):
        with pytest.raises(ApiError, match="there is no agent"):
            outsider.api.call("PUT", "/coordination", settings)
    assert outsider.api.call("GET", "/coordination") == {"default_agent": None, "roles": {}}
    assert org.api.call("GET", "/coordination")["roles"]["GATE"] == team.gate.slug


def test_a_key_reaches_only_exposed_agents_that_are_granted_to_it(http, portico, org, team):
    door = Door(http, portico, org, [team.lead.slug, team.gate.slug])
    org.api.call("PATCH", f"/agents/{team.gate.slug}/a2a", {"enabled": False})

    assert door.agents().keys() == {"Lead"}
    for role, agent in (("CRAFTER", team.crafter), ("GATE", team.gate)):
        assert door.message("Hello.", {"agentRole": role}).status_code == 404
        assert door.failure("create_agent", name="Copy", role=role)
        assert door.failure("message_agent", toAgentId=agent.slug, message="Hello.")
        assert door.error("session/new", agentId=agent.slug) == INVALID_PARAMS
    assert org.charges() == []


def test_another_key_sees_nothing(http, portico, org, team, door):
    session, copy = door.new_session(), door.copy("Mine", "CRAFTER")
    task_id = door.prompt(session, "Private.")["taskId"]
    other = Door(http, portico, org, team.slugs)

    assert (other.get("/sessions").json(), other.get("/tasks").json()["tasks"]) == ([], [])
    assert other.get(f"/tasks/{task_id}").status_code == other.get("/rpc", sessionId=session).status_code == 404
    for method in SESSION_METHODS[1:]:
        assert other.error(method, sessionId=session, prompt=[{"type": "text", "text": "Hi."}]) == INVALID_PARAMS
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        assert other.error(method, id=task_id) == TASK_NOT_FOUND
    assert {(name, agent["status"]) for name, agent in other.agents().items()} == {
        (agent.name, "PENDING") for agent in vars(team).values()
    }
    assert other.failure("message_agent", toAgentId=copy, message="Hello.")
    assert other.failure("message_agent", fromAgentId=copy, toAgentId=team.lead.slug, message="Hello.")
    assert other.failure("delegate_task", agentId=team.gate.slug, taskId=task_id)
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_a_session_streams_remembers_and_is_listed_and_loaded(door, team, model, org):
    session = door.new_session(agentId=door.agents()["Analyst"]["id"])
    (listed,) = door.get("/sessions").json()
    assert (listed["id"], listed["agentName"], listed["status"]) == (session, "Analyst", "connected")
    assert listed["rpcUrl"] == listed["eventStreamUrl"] == f"{door.url}?sessionId={session}"

    with ThreadPoolExecutor() as pool, door.events(session) as events:
        connected = {"type": "connected", "sessionId": session}
        assert next(events) == {"jsonrpc": "2.0", "method": "notification", "params": connected}
        for text, history in (("One.", []), ("Two.", ["One.", "Very well."])):
            prompt = pool.submit(door.prompt, session, text)
            call = model.next_call()
            assert said_to(call) == [*history, text]
            for chunk in ("Very ", "well."):
                call.say(chunk)
                update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": chunk}}
                params = {"sessionId": session, "update": update}
                assert next(events) == {"jsonrpc": "2.0", "method": "session/update", "params": params}
            call.finish()
            assert prompt.result()["stopReason"] == "end_turn"

    loaded = door.post("session/load", query={"sessionId": session}).json()["result"]
    assert [said["text"] for said in loaded["history"]] == ["One.", "Very well.", "Two.", "Very well."]
    assert len(org.api.call("GET", "/conversations")["items"]) == 1
    assert org.charges() == [DEFAULT_RUN_MICROS] * 2


def test_cancelling_a_session_stops_its_prompt_and_those_in_line(door, team, model):
    session = door.new_session(agentId=team.developer.slug)
    with ThreadPoolExecutor() as pool:
        prompt = pool.submit(door.prompt, session, "Go on and on.")
        call = model.next_call()
        queued = door.send("And then this.", contextId=session, immediately=True)

        door.call("session/cancel", sessionId=session)

        assert prompt.result()["stopReason"] == "cancelled"
    assert call.closed.wait(PATIENCE_SECONDS)
    assert state(door.task(queued["id"])) == CANCELED


def test_a_sessions_stream_repeats_nothing_and_ends_with_the_grant(door, team, org):
    session = door.new_session()
    door.prompt(session, "Before.")
    with door.events(session) as events:
        next(events)
        sent = door.post("message/send", query={"sessionId": session}, message=message("After.")).json()["result"]
        assert sent["contextId"] == session
        assert next(events)["params"]["update"]["content"]["text"] == "After."

        org.api.call("DELETE", f"/agents/{team.lead.slug}/grants/{door.key_id}")

        assert list(events) == []
    assert door.get("/sessions").json() == []


def test_bad_parameters_run_nothing(door, team, org):
    session = door.new_session()
    for params in ({}, {"sessionId": "nonsense"}, {"sessionId": session}, {"sessionId": session, "prompt": []}):
        assert door.error("session/prompt", **params) == INVALID_PARAMS
    for metadata in ({"skillId": "cooking"}, {"agentRole": "CHEF"}):
        assert door.error("SendMessage", message=message("Hello.", metadata=metadata)) == INVALID_PARAMS
        assert door.message("Hello.", metadata).status_code in (400, 422)
    assert "CRAFTER, GATE or DEVELOPER" in door.failure("create_agent", name="Copy", role="CHEF")
    assert door.failure("create_agent", name="", role="GATE")
    assert door.failure("message_agent", toAgentId=team.lead.slug)
    assert door.failure("delegate_task", agentId=team.lead.slug, taskId="nonsense")
    assert door.failure("list_agents", workspaceId="elsewhere")
    assert door.get("/tasks", status="sleepy").status_code in (400, 422)
    assert org.charges() == []


def test_a_skill_or_role_picks_the_agent_and_a_context_keeps_it(door, team):
    for metadata, name in [
        ({}, "Lead"),
        ({"skillId": "agent-coordination"}, "Lead"),
        ({"skillId": "software-development"}, "Crafter"),
        ({"skillId": "code-verification"}, "Gate"),
        ({"agentRole": "CRAFTER"}, "Crafter"),
    ]:
        first = door.send("Hello.", metadata=metadata)
        second = door.send("Again.", contextId=first["contextId"])
        assert who_ran(door, team, first["id"]) == who_ran(door, team, second["id"]) == name

    review = door.send("Review.", contextId=first["contextId"], metadata={"agentRole": "GATE"})
    assert who_ran(door, team, review["id"]) == "Gate"


def test_a_context_keeps_its_agent_in_every_spelling(door, team):
    context_id = door.send("Hello.", metadata={"agentRole": "CRAFTER"})["contextId"]

    in_snake_case = door.send("Again.", context_id=context_id)
    configured = door.call("SendMessage", message=message("Again."), configuration={"contextId": context_id})["task"]

    assert [who_ran(door, team, task["id"]) for task in (in_snake_case, configured)] == ["Crafter"] * 2


def test_a_paused_task_keeps_its_agent_and_the_next_prompt_answers_it(door, team, model):
    def ask():
        question = {"questions": [{"question": "Which branch?"}]}
        model.next_call().call_tools(("call-1", "ask_user", question))

    session = door.new_session(agentId=team.developer.slug)
    answers = (
        lambda task_id: door.send("main", taskId=task_id, metadata={"agentRole": "GATE"})["id"],
        lambda _: door.prompt(session, "main")["taskId"],
    )
    with ThreadPoolExecutor() as pool:
        for respond in answers:
            prompt = pool.submit(door.prompt, session, "Deploy.")
            ask()
            task_id = prompt.result()["taskId"]
            assert state(door.task(task_id)) == INPUT_REQUIRED

            resumed = pool.submit(respond, task_id)
            call = model.next_call()
            call.reply("Deployed.")

            assert resumed.result() == task_id
            assert "main" in call.tool_results["call-1"]


def test_the_plain_routes_send_list_and_get_in_0_3_form(door, team, model):
    first = door.message("One.", contextId="plan").json()["task"]
    second = door.message("Two.", {"agentRole": "GATE"}).json()["task"]
    running = door.send("Three.", metadata={"agentRole": "DEVELOPER"}, immediately=True)
    call = model.next_call()

    def listed(**query):
        return [task["id"] for task in door.get("/tasks", **query).json()["tasks"]]

    assert (second["kind"], state(second), answer(second)) == ("task", "completed", "Two.")
    assert who_ran(door, team, second["id"]) == "Gate"
    assert door.get(f"/tasks/{second['id']}").json() == second
    assert listed(contextId="plan") == [first["id"]]
    assert listed(status="working") == [running["id"]]
    assert listed(status="completed") == [second["id"], first["id"]]
    page = door.get("/tasks", pageSize=2).json()
    assert (page["totalSize"], page["pageSize"], page["tasks"][1]) == (3, 2, second)
    assert listed(pageSize=2, pageToken=page["nextPageToken"]) == [first["id"]]
    call.reply("Done.")


def test_an_official_client_needs_only_the_card_and_a_key(connect, door, model, receiver, sdk):
    caller = connect(door)
    stream = Stream(caller.stream("Build it.", metadata={"skillId": "software-development"})).read_to_end()
    assert (stream.state, stream.text) == (COMPLETED, "Build it.")
    assert answer(caller.get(stream.task["id"])) == "Build it."
    assert len(caller.extended_card()["skills"]) == 3

    task_id = caller.send("Think.", immediately=True, metadata={"agentRole": "DEVELOPER"})["id"]
    call = model.next_call()
    config_id = caller.create_push(task_id, id="hook", url=f"{receiver.url}/hook")["id"]
    assert caller.get_push(task_id, config_id)["url"] == f"{receiver.url}/hook"
    if sdk != "python-0.3":
        assert [task["id"] for task in caller.list()["tasks"]] == [task_id, stream.task["id"]]
        assert [config["id"] for config in caller.list_push(task_id)] == [config_id]
        caller.delete_push(task_id, config_id)
        assert caller.list_push(task_id) == []
    rejoined = Stream(caller.subscribe(task_id))
    call.reply("Thought.")
    assert (rejoined.read_to_end().state, rejoined.text) == (COMPLETED, "Thought.")

    task_id = caller.send("Think more.", immediately=True, metadata={"agentRole": "DEVELOPER"})["id"]
    assert state(caller.cancel(task_id)) == CANCELED


def test_a_delegated_task_runs_once_on_the_other_agent(door, team, org):
    task_id, agents = door.send("Check this.")["id"], door.agents()
    params = {"agentId": agents["Gate"]["id"], "taskId": task_id}

    result = door.data("delegate_task", callerAgentId=agents["Lead"]["id"], **params)

    assert result.items() >= (params | {"status": "delegated"}).items()
    assert answer(finished(door, result["delegatedTaskId"])) == "Check this."
    assert who_ran(door, team, result["delegatedTaskId"]) == "Gate"
    assert door.data("delegate_task", **params) == result
    assert org.charges() == [DEFAULT_RUN_MICROS] * 2
    assert [(row["caller"], row["runs"]) for row in org.usage("caller")] == [(door.key_id, 2)]


def test_a_message_that_is_retried_is_delivered_once(door, team, org):
    params = {"toAgentId": team.gate.slug, "message": "Check this.", "headers": {"X-Request-Id": "once"}}

    first, second = (door.data("message_agent", **params) for _ in range(2))

    assert first == second
    finished(door, first["taskId"])
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_a_key_deletes_its_own_copies_and_nothing_else(http, portico, org, team, door):
    copy = door.copy("Second", "GATE")
    task_id = door.data("message_agent", toAgentId=copy, message="Check this.")["taskId"]
    assert Door(http, portico, org, team.slugs).failure("delete_agent", agentId=copy)
    assert "create_agent" in door.failure("delete_agent", agentId=team.gate.slug)

    assert door.data("delete_agent", agentId=copy) == {"agentId": copy, "deleted": True}

    assert door.agents().keys() == {agent.name for agent in vars(team).values()}
    assert door.failure("message_agent", toAgentId=copy, message="Again.")
    assert answer(finished(door, task_id)) == "Check this."


def test_a_copy_has_its_own_memory_and_status(door, team, model, org):
    created = door.data("create_agent", name="Second", role="DEVELOPER")
    copy, sibling, lead = created["agentId"], door.copy("Third", "DEVELOPER"), door.agents()["Lead"]["id"]
    assert created == {"agentId": copy, "name": "Second", "role": "DEVELOPER", "status": "PENDING"}
    listed = {"id": copy, "name": "Second", "role": "DEVELOPER", "status": "PENDING", "workspaceId": org.id}
    assert listed in door.data("list_agents", workspaceId=org.id)
    assert len(org.api.call("GET", "/agents")["items"]) == len(team.slugs)

    def statuses():
        agents = door.agents()
        return [agents[name]["status"] for name in ("Analyst", "Second", "Third")]

    sent = door.data("message_agent", fromAgentId=lead, toAgentId=copy, message="Remember 7.")
    assert sent.items() >= {"delivered": True, "toAgentId": copy, "fromAgentId": lead}.items()
    call = model.next_call()
    assert statuses() == ["PENDING", "ACTIVE", "PENDING"]
    call.reply("Noted.")
    finished(door, sent["taskId"])
    assert statuses() == ["PENDING", "COMPLETED", "PENDING"]

    sent = door.data("message_agent", toAgentId=copy, message="Which number?")
    assert said_to(model.next_call()) == ["Remember 7.", "Noted.", "Which number?"]
    door.call("CancelTask", id=sent["taskId"])

    door.data("message_agent", toAgentId=sibling, message="Which number?")
    call = model.next_call()
    assert said_to(call) == ["Which number?"]
    org.api.call("PATCH", f"/agents/{team.developer.slug}/a2a", {"run_timeout": "1s"})
    call.reply("No idea.")
    door.data("message_agent", toAgentId=team.developer.slug, message="Never answered.")
    wait_until(lambda: statuses() == ["ERROR", "CANCELLED", "COMPLETED"], "the original to time out")


def test_a_session_on_a_copy_counts_as_the_copys_work(door):
    door.prompt(door.new_session(agentId=door.copy("Second", "GATE")), "Hello.")

    agents = door.agents()
    assert (agents["Gate"]["status"], agents["Second"]["status"]) == ("PENDING", "COMPLETED")


def test_a_copy_shares_the_budget_and_goes_with_the_grant(door, team, org):
    grant = f"/agents/{team.gate.slug}/grants/{door.key_id}"
    org.api.call("PUT", grant, {"monthly_budget_micros": DEFAULT_RUN_MICROS})
    copy = door.copy("Second", "GATE")
    finished(door, door.data("message_agent", toAgentId=copy, message="Spend it.")["taskId"])

    for refused in (
        door.post("message_agent", toAgentId=door.copy("Third", "GATE"), message="More."),
        direct(door, team.gate).post("SendMessage", message=message("More.")),
        door.message("More.", {"agentRole": "GATE"}),
    ):
        assert refused.status_code == 400
        assert "budget" in refused.text.lower()

    org.api.call("DELETE", grant)
    assert door.failure("message_agent", toAgentId=copy, message="Hello?")
    org.api.call("PUT", grant, {})
    assert door.agents().keys() == {"Lead", "Crafter", "Gate", "Analyst"}


def test_copies_share_the_originals_limits(door, team, model, org):
    org.api.call("PATCH", f"/agents/{team.developer.slug}/a2a", {"max_tasks": 1})
    org.api.call("PATCH", f"/agents/{team.gate.slug}/a2a", {"rate_limit": 1})

    for role in ("DEVELOPER", "GATE"):
        first, second = door.copy("First", role), door.copy("Second", role)
        door.data("message_agent", toAgentId=first, message="Hello.")
        refused = door.post("message_agent", toAgentId=second, message="Hello.")
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    model.next_call().reply("Done.")


def test_a_key_has_at_most_fifty_copies(door):
    def create(number):
        return door.call("create_agent", name=f"Copy {number}", role="GATE")

    with ThreadPoolExecutor(6) as pool:
        refusals = [result["error"] for result in pool.map(create, range(54)) if not result["success"]]

    assert len(refusals) == 4
    assert "at most 50" in refusals[0]
    assert len(door.agents()) == 4 + 50
