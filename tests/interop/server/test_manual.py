"""Every `sh` block in docs/ runs as written against a real Portico, or is listed with the reason that it cannot."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.issuer import ISSUER, running_issuer
from harness.loopback import http_server
from harness.portico import running_portico
from harness.postgres import scratch_database
from harness.processes import PATIENCE_SECONDS
from harness.stand_ins import running_stand_ins
from support.pdfs import pdf
from support.stripe_stand_in import running_stripe

FENCED = re.compile(r"^ *```(?:sh|bash|shell)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
BLOCKS = {page.name: FENCED.findall(page.read_text()) for page in sorted(Path(__file__).parents[3].glob("docs/*.md"))}

# A block is named by its page and the way that it starts.
NOT_RUN = {
    ("billing.md", "api GET /api/platform/deleted-orgs"): "needs $ORG to be deleted, and the other blocks use it",
    ("compatibility.md", "FUZZ_SCALE="): "runs this suite",
    ("console.md", "cd admin-ui"): "needs npm's registry, and `npm run dev` never exits",
    ("console.md", "tests/run browser"): "runs another suite",
    ("deployment.md", "docker build"): "needs Docker",
    ("deployment.md", "cd deploy"): "needs Docker",
    ("deployment.md", "kubectl create"): "needs a Kubernetes cluster",
    ("operations.md", "tests/faults/run"): "runs another suite",
    ("performance.md", "tests/bench/run"): "runs the benchmarks",
}
RUN = {
    page: [block for block in blocks if not any(page == listed and block.startswith(s) for listed, s in NOT_RUN)]
    for page, blocks in BLOCKS.items()
}
# The blocks that other pages take their variables from.
SET_UP = [("organizations.md", "api()"), ("agents.md", "SLUG="), ("agents.md", "PROVIDER=")]

ADMIN = {"EMAIL": "admin@example.com", "PASSWORD": "a long password"}
# Nothing else is on PATH, so a new block that needs Docker or a registry fails before it does anything.
PROGRAMS = ["curl", "jq", "tee", "pg_dump", "pg_restore", "psql"]
# An HTTP error or a field that jq does not find ends the script. Replies are kept, for the errors that come under 200.
STRICT = """\
set -euo pipefail
shopt -s inherit_errexit
curl() { command curl --fail-with-body "$@" | tee -a replies && echo >>replies; }
jq() { command jq --exit-status "$@"; }
"""
FAILURE = re.compile(r'"error": ?\{|"valid": ?false|"state": ?"(TASK_STATE_)?(failed|rejected)"', re.IGNORECASE)


def named(page, start):
    found = [block for block in BLOCKS[page] if block.startswith(start)]
    assert len(found) == 1, f"{len(found)} blocks of {page} start with {start!r}"
    return found[0]


@pytest.fixture(scope="module")
def issuer():
    with running_issuer() as running:
        yield running


@pytest.fixture(scope="module")
def stripe():
    with running_stripe() as running:
        yield running


@pytest.fixture(scope="module")
def portico(issuer, stripe, tmp_path_factory):
    config = tmp_path_factory.mktemp("channel") / "config.yaml"
    config.write_text(json.dumps({"channels": {"a2a": {"enabled": True, **issuer.channel()["config"]}}}))
    admin = {f"PORTICO_ADMIN_{name}": value for name, value in ADMIN.items()}
    with running_portico(flags=["--demo"], PORTICO_CONFIG=str(config), **admin, **stripe.settings) as server:
        yield server


@pytest.fixture(scope="module")
def stand_ins():
    with running_stand_ins() as running:
        yield running


@pytest.fixture(scope="module")
def reader(portico, issuer, stand_ins, tmp_path_factory):
    """The environment: only what the pages tell their reader to provide."""
    path = tmp_path_factory.mktemp("bin")
    (path / "portico").symlink_to(os.environ["PORTICO_BIN"])
    for program in PROGRAMS:
        (path / program).symlink_to(shutil.which(program))
    with scratch_database() as new_database_url, http_server(lambda exchange: exchange.reply(403)) as dead_end:
        yield {
            **ADMIN,
            "PATH": str(path),
            "PORTICO": portico.url,
            "PORTICO_DATABASE_URL": portico.database_url,
            "NEW_DATABASE_URL": new_database_url,
            "JWT": issuer.token("alice@example.com"),
            "MODEL_URL": f"{stand_ins.url}/v1",
            "MODEL_KEY": "not-a-real-key",
            "MODEL": "scripted",
            # A request for any other host ends at this proxy, and its name is never looked up.
            "all_proxy": dead_end,
            "no_proxy": "127.0.0.1",
        }


@pytest.fixture(scope="module")
def run(reader, stand_ins, tmp_path_factory):
    """`run(script)` runs it in a new directory, which it returns."""

    def in_bash(script):
        script = re.sub(r"https://(app|editor|hooks|shop)\.example\.com", stand_ins.url, script)
        # The issuer's URL is only its name: its keys are fetched from loopback.
        hosts = re.findall(r"\w+://([^/:\s\"']+)", script.replace(f'"issuer": "{ISSUER}"', ""))
        assert set(hosts) <= {"127.0.0.1"}, "a host has no stand-in"
        home = tmp_path_factory.mktemp("reader")
        (home / "handbook.pdf").write_bytes(pdf("Parental leave is sixteen weeks long."))
        (home / "replies").touch()

        outcome = subprocess.run(
            [shutil.which("bash"), "--norc", "-xc", STRICT + script],
            cwd=home,
            # A developer's .curlrc and .psqlrc must not be read.
            env={**reader, "HOME": str(home)},
            input="A first turn\nA second turn\n",
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

        replies = (home / "replies").read_text().splitlines()
        assert outcome.returncode == 0, f"{outcome.stderr[-2000:]}\nThe last reply: {replies[-1:]}"
        assert not list(filter(FAILURE.search, replies)), "a reply reports a failure"
        return home

    return in_bash


@pytest.fixture(scope="module")
def set_up(run):
    """A script that restores what the set-up blocks defined, so that they run only once."""
    script = "".join(named(*block) for block in SET_UP)
    variables = " ".join(re.findall(r"^(\w+)=", script, re.MULTILINE))
    return (run(f"{script}{{ declare -f api; declare -p {variables}; }} >defined") / "defined").read_text()


@pytest.mark.parametrize(("page", "start"), NOT_RUN)
def test_each_reason_covers_exactly_one_block(page, start):
    named(page, start)


@pytest.mark.parametrize("page", [page for page, blocks in RUN.items() if blocks])
def test_a_pages_commands_work_in_order(page, run, set_up):
    done = [named(*block) for block in SET_UP]
    run(set_up + "".join(block for block in RUN[page] if block not in done))


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ('api GET "/api/v1/orgs/$ORG/agents/nobody"', "error: 404"),
        ("""curl "$ENDPOINT" -H "Authorization: Bearer $PORTICO_KEY" --json '{"id": 1}'""", "reports a failure"),
        ('api GET "/api/v1/orgs/$UNEXPLAINED"', "unbound variable"),
        ("unlisted-program", "command not found"),
    ],
)
def test_a_wrong_command_is_noticed(command, complaint, run, set_up):
    with pytest.raises(AssertionError, match=complaint):
        run(set_up + command)
