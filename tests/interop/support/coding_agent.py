"""Portico, with coding_agent.mjs installed where any user can run it and offered as the command `coder`."""

import json
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from harness.management import ApiError
from harness.portico import Portico, running_portico
from support.door import Rpc
from support.tasks import answer

HERE = Path(__file__).parent
IS_ROOT = os.geteuid() == 0
MODEL_KEY = "model-key-0123456789abcdef"


@dataclass
class Workshop:
    directory: Path
    portico: Portico = None

    @property
    def workspaces(self):
        return self.directory / "home/workspaces"

    @property
    def token_file(self):
        return self.directory / "home/token"

    @property
    def data_dir(self):
        return self.directory / "home/data"

    def offer(self, **more):
        """Each further command is given as its differences from `coder`."""
        program = self.directory / "agent"
        coder = {
            "command": str(program / "node"),
            "args": [str(program / "coding_agent.mjs")],
            "env": {"MODEL_KEY": MODEL_KEY, "STYLE": "terse"},
            "read_only": [str(program), str(node_path().parent.parent)],
            "organizations": ["*"],
        }
        commands = {name: coder | changes for name, changes in {"coder": {}, **more}.items()}
        draft = self.directory / "config.new"
        backend = {"url": "http://127.0.0.1/", "identity": {"token_file": str(self.token_file)}, "organizations": []}
        draft.write_text(json.dumps({"acp_commands": commands, "agent_backends": {"unused": backend}}))
        draft.chmod(0o644)
        draft.replace(self.directory / "config.yaml")


def node_path():
    return Path(subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip())


def install(directory):
    for package in ("@agentclientprotocol/sdk", "zod"):
        unused = shutil.ignore_patterns("*.ts", "*.cts", "*.cjs", "*.map")
        shutil.copytree(HERE.parent / "node_modules" / package, directory / "node_modules" / package, ignore=unused)
    shutil.copy(HERE / "coding_agent.mjs", directory)
    # A copy of Node.js from conda-forge finds its libraries in ../lib.
    node = node_path()
    if IS_ROOT and not node.is_relative_to("/usr"):
        (directory.parent / "lib").mkdir()
        for library in node.parent.parent.glob("lib/*.so*"):
            shutil.copy(library, directory.parent / "lib")
        shutil.copy(node, directory / "node")
    else:
        (directory / "node").symlink_to(node)


def as_nobody(directory):
    """A program that runs PORTICO_BIN without root."""
    nobody = pwd.getpwnam("nobody")
    os.chown(directory / "home", nobody.pw_uid, nobody.pw_gid)
    binary = shutil.copy(os.environ["PORTICO_BIN"], directory / "portico")
    setpriv = ["setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups", str(binary)]
    launcher = directory / "unprivileged"
    launcher.write_text(f'#!/bin/sh\ncd /\nexec {shlex.join(setpriv)} "$@"\n')
    return launcher


@contextmanager
def running_workshop(drop_root=False):
    with tempfile.TemporaryDirectory(prefix="portico-acp-", dir="/tmp") as name:
        workshop = Workshop(directory := Path(name))
        (directory / "home").mkdir()
        install(directory / "agent")
        workshop.offer()
        binary = as_nobody(directory) if drop_root else os.environ["PORTICO_BIN"]
        subprocess.run(["chmod", "-R", "a+rX,u+x", directory], check=True)
        settings = {"PORTICO_CONFIG": f"{name}/config.yaml", "PORTICO_WORKSPACES_DIR": str(workshop.workspaces)}
        settings["PORTICO_DATA_DIR"] = str(workshop.data_dir)
        with mock.patch.dict(os.environ, PORTICO_BIN=str(binary)), running_portico(**settings) as workshop.portico:
            yield workshop


def is_offered(org, command):
    try:
        org.api.call("POST", "/agents", {"name": "Probe", "runtime": {"kind": "acp", "command": command}})
    except ApiError as error:
        if "`acp_commands`" not in error.body:
            raise
        return False
    return True


class Coder(Rpc):
    """An exposed coding agent, and its caller."""

    def __init__(self, http, org, command="coder", guardrails=(), **settings):
        self.agent = org.expose("Coder", {"kind": "acp", "command": command}, rate_limit=0, **settings)
        org.api.call("PATCH", f"/agents/{self.agent.slug}", {"guardrails": list(guardrails)})
        super().__init__(http, self.agent.endpoint_url, self.agent.key)

    def ask(self, text, context="main"):
        return answer(self.send(text, contextId=context))

    def describe(self, context="main"):
        return json.loads(self.ask("describe", context))

    def home(self, context="main"):
        return Path(self.describe(context)["cwd"])


class Build:
    """The processes of the agent's `build` command, known by a name that no others have."""

    def __init__(self):
        self.name = uuid.uuid4().hex

    def processes(self):
        found = []
        for command_line in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if command_line.read_bytes().startswith(self.name.encode()):
                    found.append(int(command_line.parent.name))
        return found

    def close(self):
        for process_id in self.processes():
            with suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGKILL)
