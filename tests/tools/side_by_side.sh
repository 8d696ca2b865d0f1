# shellcheck shell=bash
# Runs two jobs at once, so that one has the processor while the other waits. Source it after provision.sh.

# side_by_side QUIET LOUD: runs two commands to their ends, and fails if either does. QUIET's output comes last.
side_by_side() {
  local log statuses
  log=$(mktemp)
  # A pipeline, because Ctrl-C would not reach a background job. `||` would switch `set -e` off inside both commands.
  set +e
  (set -e; "$1") >"$log" 2>&1 | (set -e; "$2")
  statuses=("${PIPESTATUS[@]}")
  set -e
  cat "$log"
  rm "$log"
  ((statuses[0] == 0)) || die "$1 failed"
  ((statuses[1] == 0)) || die "$2 failed, before the output of $1"
}
