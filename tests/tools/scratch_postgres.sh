# shellcheck shell=bash
# A private Postgres that lasts as long as the calling script. Source it after provision.sh.

# Postgres refuses to run as root, and its user may be unable to enter our working directory.
as_postgres_user() (
  cd /
  if ((EUID == 0)); then
    setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
  else
    "$@"
  fi
)

stop_postgres() {
  if [[ -e $POSTGRES_DIR/data/postmaster.pid ]]; then
    as_postgres_user pg_ctl stop --silent -D "$POSTGRES_DIR/data" -m immediate || true
  fi
  rm -rf "$POSTGRES_DIR"
}

# start_postgres [SETTING=VALUE...]: exports PORTICO_TEST_DATABASE_URL, a superuser's URL of the `postgres` database.
start_postgres() {
  local password port
  need_postgres
  need_python
  POSTGRES_DIR=$(mktemp -d /tmp/portico-postgres.XXXXXX)
  trap stop_postgres EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM

  # Every local user can reach a loopback port, so the superuser has a password. It is checked by MD5,
  # because the tests open thousands of connections and SCRAM is slow on purpose.
  password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
  echo "$password" >"$POSTGRES_DIR/password"
  ((EUID != 0)) || chown -R nobody "$POSTGRES_DIR"
  as_postgres_user initdb -D "$POSTGRES_DIR/data" --username=postgres --auth=md5 \
    --pwfile="$POSTGRES_DIR/password" --encoding=UTF8 --locale=C.UTF-8 --no-sync >/dev/null

  port=$(PYTHONPATH=$ROOT/tests/tools python3 -c 'from harness.processes import free_port; print(free_port())')
  printf '%s\n' "listen_addresses='127.0.0.1'" "port=$port" "unix_socket_directories=''" "$@" \
    >>"$POSTGRES_DIR/data/postgresql.conf"
  as_postgres_user pg_ctl start --silent -D "$POSTGRES_DIR/data" -l "$POSTGRES_DIR/log" ||
    die "Postgres did not start: $(cat "$POSTGRES_DIR/log")"
  export PORTICO_TEST_POSTGRES_DIR=$POSTGRES_DIR
  export PORTICO_TEST_DATABASE_URL=postgres://postgres:$password@127.0.0.1:$port/postgres
}
