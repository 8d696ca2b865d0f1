"""What operators put between Portico and its servers: PgBouncer, TLS with a private CA, a cluster, a wrong clock."""

import os
import shutil
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.loopback import Exchange, Listener
from harness.management import Api, ApiError, Organization
from harness.outages import private_postgres
from harness.portico import environment, running_replica
from harness.postgres import execute, rows, scratch_database
from harness.processes import PATIENCE_SECONDS, free_port, stop, wait_until
from support.callers import message
from support.scripted_backend import Backend
from support.slow_work import running_bank, via
from support.tasks import COMPLETED, answer, state

ECHO = {"kind": "echo"}


@pytest.fixture
def database_url():
    with scratch_database() as url:
        yield url


@pytest.fixture
def directory():
    """Unlike pytest's own, any user can read it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


def refusal(env):
    command = [os.environ["PORTICO_BIN"], "serve", "--listen=127.0.0.1:0"]
    outcome = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert outcome.returncode == 1
    return outcome.stderr


def says(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@contextmanager
def running(command, is_ready, **options):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        wait_until(is_ready, command[0])
        yield
    finally:
        stop(process)


@contextmanager
def pgbouncer(directory, database_url, mode, round_robin=0):
    """Apart from the mode and the size of its pool, it has its default settings."""
    url, port = urlsplit(database_url), free_port()
    (directory / "users").write_text(f'"{url.username}" "{url.password}"\n')
    (directory / "ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={url.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
        f"unix_socket_dir =\nauth_file = {directory}/users\ndefault_pool_size = 40\npool_mode = {mode}\n"
        f"server_round_robin = {round_robin}\n"
    )
    pooled = database_url.replace(f":{url.port}/", f":{port}/")
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with running(["pgbouncer", directory / "ini"], lambda: says("psql", "-XAtc", "SELECT 1", pooled), **user):
        yield pooled


def test_behind_pgbouncer_in_session_mode_the_timeouts_hold(directory, database_url, http):
    note_settings = """
        CREATE TABLE seen (name text, lock text, idle text, seqscan text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO seen VALUES (TG_TABLE_NAME, current_setting('lock_timeout'),
                current_setting('idle_in_transaction_session_timeout'), current_setting('enable_seqscan'));
            RETURN NULL;
        END $$;
        CREATE TRIGGER note AFTER INSERT ON open_task FOR EACH ROW EXECUTE FUNCTION note();
        CREATE TRIGGER note AFTER INSERT ON agent FOR EACH ROW EXECUTE FUNCTION note();"""
    with pgbouncer(directory, database_url, "session") as pooled, running_replica(environment(pooled)) as portico:
        execute(database_url, note_settings)
        assert answer(via(http, portico, Organization.sign_up(portico.url).expose("Echo", ECHO)).send("Hi")) == "Hi"

    assert rows(database_url, "TABLE seen ORDER BY name") == [
        {"name": "agent", "lock": "5s", "idle": "10s", "seqscan": "on"},
        {"name": "open_task", "lock": "100ms", "idle": "10s", "seqscan": "off"},
    ]


@pytest.mark.parametrize(("mode", "round_robin"), [("transaction", 0), ("transaction", 1), ("statement", 0)])
def test_pgbouncers_other_modes_are_refused_at_start(directory, database_url, mode, round_robin):
    with pgbouncer(directory, database_url, mode, round_robin) as pooled:
        # A pooler in use has several connections to choose from.
        others = [subprocess.Popen(["psql", "-Xqo/dev/null", "-cSELECT pg_sleep(0.5)", pooled]) for _ in range(4)]
        assert [other.wait() for other in others] == [0] * 4
        assert "pool_mode = session" in refusal(environment(pooled))
    assert not rows(database_url, "SELECT FROM pg_tables WHERE schemaname = 'public'")


@contextmanager
def cluster_node(directory, first_slot, last_slot):
    port, bus_port = str(free_port()), str(free_port())
    command = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", directory]
    command += ["--cluster-enabled", "yes", "--cluster-port", bus_port, "--cluster-config-file", f"{port}.conf"]
    with running(command, lambda: "PONG" in says("redis-cli", "-p", port, "ping")):
        says("redis-cli", "-p", port, "cluster", "addslotsrange", str(first_slot), str(last_slot))
        yield port, bus_port


def wait_for_cluster(port):
    wait_until(lambda: "cluster_state:ok" in says("redis-cli", "-p", port, "cluster", "info"), "the cluster")


def test_a_redis_cluster_with_several_shards_is_refused_at_start(directory, database_url):
    with cluster_node(directory, 0, 8191) as (port, _), cluster_node(directory, 8192, 16383) as other:
        says("redis-cli", "-p", port, "cluster", "meet", "127.0.0.1", *other)
        wait_for_cluster(port)
        env = environment(database_url, PORTICO_REDIS_URL=f"redis://127.0.0.1:{port}")
        assert "Redis Cluster with 2 shards" in refusal(env)


def test_a_redis_cluster_with_one_shard_holds_the_windows(directory, database_url, http):
    with cluster_node(directory, 0, 16383) as (port, _):
        wait_for_cluster(port)
        with running_replica(environment(database_url, PORTICO_REDIS_URL=f"redis://127.0.0.1:{port}")) as portico:
            caller = via(http, portico, Organization.sign_up(portico.url).expose("Echo", ECHO, rate_limit=1))
            caller.send()
            # A new process has no window of its own.
            with portico.server.killed():
                pass
            assert caller.post("GetTask", id="none").status_code == 429


def make_certificates(directory):
    """A CA in ca/ca.crt, and a server's certificate for 127.0.0.1 alone."""
    (directory / "ca").mkdir()
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca/ca.crt -CAkey ca.key"
    for rest in ("-subj /CN=CA -keyout ca.key -out ca/ca.crt", f"-subj /CN=db -keyout db.key -out db.crt {leaf}"):
        subprocess.run(f"{new} {rest}".split(), cwd=directory, capture_output=True, check=True)


def test_postgres_over_tls_with_a_private_ca(directory, http):
    make_certificates(directory)
    ca = f"{directory}/ca/ca.crt"
    with private_postgres() as postgres:
        shutil.chown(directory / "db.key", postgres.directory.stat().st_uid)
        postgres.set(ssl="on", ssl_cert_file=directory / "db.crt", ssl_key_file=directory / "db.key")
        postgres.pg_ctl("restart")
        url = f"{postgres.url}?sslmode=verify-full"

        assert "UnknownIssuer" in refusal(environment(url))
        other_name = url.replace("127.0.0.1", "localhost")
        assert "not valid for name" in refusal(environment(f"{other_name}&sslrootcert={ca}"))
        # In the URL, and as the chart gives it.
        for env in (environment(f"{url}&sslrootcert={ca}"), environment(url, PGSSLROOTCERT=ca)):
            env |= {"PORTICO_SECRET_KEY": "A" * 43 + "=", "PORTICO_ADMIN_PASSWORD": "the same at each start"}
            with running_replica(env) as portico:
                agent = Organization.sign_up(portico.url).expose("Echo", ECHO)
                assert answer(via(http, portico, agent).send("Hi")) == "Hi"
                ours = "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
                assert rows(postgres.url, f"{ours} WHERE application_name = 'portico/2'") == [{"ssl": True}]


def test_https_with_a_private_ca_as_the_chart_gives_it(directory, database_url, http):
    make_certificates(directory)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "db.crt", directory / "db.key")
    backend, env = Backend(), environment(database_url)
    with Listener(("127.0.0.1", 0), Exchange) as server:
        server.socket, server.respond = tls.wrap_socket(server.socket, server_side=True), backend.respond
        backend.url = f"https://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with running_replica(env | {"SSL_CERT_DIR": f"/etc/ssl/certs:{directory}/ca"}) as portico:
            agent = Organization.sign_up(portico.url).expose("Far", backend.runtime())
            assert answer(via(http, portico, agent).send()) == "Done."
        with running_replica(env) as portico:
            assert state(via(http, portico, agent).send()) != COMPLETED
        server.shutdown()


@pytest.mark.parametrize("skew", ["+40d", "-40d"])
def test_a_replica_with_a_wrong_clock_goes_by_the_databases(database_url, http, skew):
    library = says("faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD").strip()
    env = environment(database_url)
    wrong = env | {"LD_PRELOAD": library, "FAKETIME": skew, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    with running_replica(env) as right, running_replica(wrong) as skewed, running_bank() as bank:
        now = datetime.now(UTC)
        said = datetime.strptime(http.get(f"{skewed.url}/health").headers["date"], "%a, %d %b %Y %H:%M:%S %Z")
        assert abs(said.replace(tzinfo=UTC) - now) > timedelta(days=39)

        # A login from either replica is good at the other.
        for first, second in ((right, skewed), (skewed, right)):
            org = Organization.sign_up(first.url)
            there = Organization(org.id, Api(org.api.url.replace(first.url, second.url), org.api.token))
            there.api.call("POST", "/keys", {"name": "Soon", "expires_at": (now + timedelta(hours=1)).isoformat()})
            with pytest.raises(ApiError, match="expires_at"):
                there.api.call("POST", "/keys", {"name": "Past", "expires_at": (now - timedelta(hours=1)).isoformat()})

        # A run that waited for its context has its start from the database, and must not seem to be out of time.
        caller = via(http, skewed, bank.expose(org))
        at_once = {"configuration": {"returnImmediately": True}}
        queued = [caller.call("SendMessage", message=message("Hi", contextId="c"), **at_once)["task"] for _ in range(3)]
        bank.tool_may_end.set()
        for task in (caller.at_rest(task["id"]) for task in queued):
            assert state(task) == COMPLETED
            assert abs(datetime.fromisoformat(task["status"]["timestamp"]) - now) < timedelta(minutes=10)
