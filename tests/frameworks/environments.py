"""Runs a script in a framework's own environment, with telemetry off and only loopback in reach.

The names are those of the files in tests/tools/requirements/frameworks.
"""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from harness.processes import server_log, serving

HERE = Path(__file__).parent
# Some frameworks take most of a minute to import on a busy machine.
SCRIPT_SECONDS = 300

TELEMETRY_OFF = {
    "AGNO_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "NO_GCE_CHECK": "true",
    "OTEL_SDK_DISABLED": "true",
}


@contextmanager
def _launch(framework, script, args, variables):
    """A command and its variables. It works in a scratch home, and sees none of a developer's keys or proxies."""
    python = os.environ[f"FRAMEWORK_PYTHON_{framework.upper()}"]
    with tempfile.TemporaryDirectory() as home:
        # -P, so that a script may have the name of the package that it imports.
        command = ["env", "--chdir", home, python, "-P", HERE / script, *map(str, args)]
        own = {"PATH": os.environ["PATH"], "HOME": home, "PYTHONPATH": str(HERE / "guard"), "PYTHONUTF8": "1"}
        yield command, {**own, **TELEMETRY_OFF, **variables}


def run_script(framework, script, *args, **variables):
    """Run `script`, whose path is absolute or starts from this directory, and return what it printed."""
    with _launch(framework, script, args, variables) as (command, env):
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=SCRIPT_SECONDS
        )
    if done.returncode != 0:
        raise RuntimeError(f"{script} exited with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


@contextmanager
def serving_script(framework, script, *args, ready_url, **variables):
    """Run `script` as a server, entering once `ready_url` answers."""
    with (
        _launch(framework, script, args, variables) as (command, env),
        server_log() as log,
        serving(command, ready_url, env, log) as server,
    ):
        yield server
