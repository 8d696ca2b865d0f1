"""What a coding agent can reach, and what is left of it afterwards: as its own user, and in bubblewrap."""

import shutil
from contextlib import closing
from pathlib import Path

import pytest

from harness.processes import wait_until
from support.coding_agent import IS_ROOT, Build, Coder, is_offered, node_path, running_workshop
from support.tasks import CANCELED, state

UNREACHABLE = ("EACCES", "ENOENT")


@pytest.fixture(scope="module", params=["own-user", "bubblewrap"] if IS_ROOT else ["bubblewrap"])
def workshop(request):
    with running_workshop(drop_root=IS_ROOT and request.param == "bubblewrap") as running:
        yield running


@pytest.fixture(scope="module")
def portico(workshop):
    return workshop.portico


@pytest.fixture
def coder(http, org):
    return Coder(http, org)


@pytest.fixture
def build():
    with closing(Build()) as processes:
        yield processes


def start(coder, build, how):
    task = coder.send(f"build {build.name} {how}", contextId="main", immediately=True)
    wait_until(lambda: len(build.processes()) == 2, "the agent to start its child")
    return task["id"]


def test_the_environment_holds_only_what_the_operator_gave(coder, workshop):
    described = coder.describe()

    home = described["cwd"]
    assert Path(home).parent == workshop.workspaces
    assert described["uid"] != 0
    plain = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": home, "TMPDIR": home, "PWD": home}
    assert {"PWD": home} | described["env"] == plain | {"MODEL_KEY": "[redacted]", "STYLE": "terse"}


def test_a_conversation_reaches_neither_anothers_directory_nor_the_servers_key(coder, workshop):
    key_file = workshop.directory / "home/secret.key"
    key_file.write_text("the server's key")
    key_file.chmod(0o600)
    shutil.chown(key_file, key_file.parent.stat().st_uid)
    notes = coder.home("first") / "notes"
    assert coder.ask(f"write {notes} mine", "first") == "written"

    assert coder.ask(f"read {notes}", "second") in UNREACHABLE
    assert coder.ask(f"write {notes} theirs", "second") in UNREACHABLE
    assert coder.ask("read notes", "second") == "ENOENT"
    assert coder.ask(f"read {key_file}", "second") in UNREACHABLE
    assert coder.ask(f"write {workshop.directory}/agent/extra.mjs text", "second") in ("EACCES", "EROFS")
    assert coder.ask(f"read {notes}", "first") == "mine"


def test_porticos_own_files_stay_hidden_below_a_path_that_is_shown(workshop, http, org):
    workshop.offer(wide={"read_only": [str(workshop.directory), str(node_path().parent.parent)]})
    wait_until(lambda: is_offered(org, "wide"), "the file to be read")
    workshop.data_dir.mkdir()
    secrets = [workshop.data_dir / "secret.key", workshop.token_file, workshop.directory / "config.yaml"]
    for path in secrets:
        path.touch()
        path.chmod(0o600)
        shutil.chown(path, workshop.token_file.parent.stat().st_uid)
    coder = Coder(http, org, "wide")
    notes = coder.home("first") / "notes"
    assert coder.ask(f"write {notes} mine", "first") == "written"

    for path in (*secrets, notes):
        assert coder.ask(f"read {path}", "second") in UNREACHABLE, path


def test_the_configuration_and_token_files_stay_hidden_when_they_were_saved_open_to_everyone(workshop, coder):
    secrets = [workshop.token_file, workshop.directory / "config.yaml"]
    for path in secrets:
        path.touch()
        path.chmod(0o644)

    for path in secrets:
        assert coder.ask(f"read {path}") in UNREACHABLE, path


@pytest.mark.parametrize("how", ["attached", "detached"])
def test_cancel_tells_the_agent_and_then_ends_it_and_its_children(coder, build, how):
    home = coder.home()
    task_id = start(coder, build, how)

    assert state(coder.call("CancelTask", id=task_id)) == CANCELED

    wait_until(lambda: not build.processes(), "the processes to end")
    assert (home / "cancelled").exists()


def test_a_killed_server_leaves_no_process(coder, build, portico):
    start(coder, build, "detached")

    with portico.server.killed():
        pass

    wait_until(lambda: not build.processes(), "the processes to end")
