# shellcheck shell=bash
# A private Postgres whose directory outlasts the calling script. Source it after scratch_postgres.sh.

stop_kept_postgres() { as_postgres_user pg_ctl stop --silent -D "$POSTGRES_DIR/data" -m fast; }

# start_kept_postgres DIRECTORY [SETTING=VALUE...]: as start_postgres. It makes the directory if there is none.
start_kept_postgres() {
  local directory port
  directory=$(realpath "$1")
  need_postgres
  if [[ ! -e $directory ]]; then
    as_postgres_user test -x "$(dirname "$directory")" || die "Postgres's user cannot reach $directory"
    start_postgres "${@:2}"
    stop_kept_postgres
    mv "$POSTGRES_DIR" "$directory"
  fi
  [[ -e $directory/password && -e $directory/data/PG_VERSION ]] ||
    die "$directory is not from an earlier run. Name one that is, or one that does not exist yet."
  ! as_postgres_user pg_ctl status -D "$directory/data" >/dev/null || die "another run is using $directory"

  trap stop_kept_postgres EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
  POSTGRES_DIR=$directory
  port=$(PYTHONPATH=$ROOT/tests/tools python3 -c 'from harness.processes import free_port; print(free_port())')
  as_postgres_user pg_ctl start --silent -D "$directory/data" -l "$directory/log" -o "-p $port" ||
    die "Postgres did not start: $(tail "$directory/log")"
  PORTICO_TEST_DATABASE_URL=postgres://postgres:$(<"$directory/password")@127.0.0.1:$port/postgres
  export PORTICO_TEST_DATABASE_URL PORTICO_TEST_POSTGRES_DIR=$directory
}
