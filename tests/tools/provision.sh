# shellcheck shell=bash
# Finds or installs what the tests, the benchmark and the linters need. Source it after `set -euo pipefail`.

# Without this, a failed step inside $(...) would be ignored and a half-made tool marked as ready.
shopt -s inherit_errexit

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/portico
LLAMA_CPP_BUILD=9222
MODEL=HuggingFaceTB/SmolLM2-135M-Instruct
MODEL_REVISION=12fd25f77366fa6b3b4b768ec3050bf629380bac

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
digest() { sha256sum | cut -c1-12; }

# cached NAME COMMAND...: prints a directory of the cache, which `COMMAND... DIRECTORY` fills on first use.
cached() (
  directory=$CACHE/$1
  mkdir -p "$CACHE"
  exec 9>"$directory.lock"
  flock 9
  if [[ ! -e $directory/.ready ]]; then
    say "Installing $1"
    rm -rf "$directory"
    "${@:2}" "$directory" >&2
    touch "$directory/.ready"
  fi
  echo "$directory"
)

can_use_apt() {
  have apt-get && { ((EUID == 0)) || { have sudo && { [[ -t 0 ]] || sudo -n true 2>/dev/null; }; }; }
}

apt_install() {
  can_use_apt || die "missing packages, and no right to install them. As root, run: apt-get install $*"
  say "Installing $*"
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -qq -y --no-install-recommends "$@" >&2
}

conda_create() { micromamba create -q -y --override-channels -c conda-forge -p "$2" "$1"; }

# conda_install NAME SPEC: puts a conda-forge package's programs first on PATH.
conda_install() {
  local prefix
  prefix=$(cached "$1" conda_create "$2")
  PATH=$prefix/bin:$PATH
}

need_python() {
  have python3 || apt_install python3
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "python3 must be 3.11 or later"
}

create_venv() {
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  python3 -m venv "$2"
  "$2/bin/pip" install -q --disable-pip-version-check --no-deps -r "$1"
}

# The frameworks are large and have many packages in common, which uv links from one cache.
create_venv_with_uv() {
  local bin
  bin=$(venv uv)
  "$bin/uv" venv -q --python "$bin/python" "$2"
  "$bin/uv" pip install -q --native-tls --no-deps --python "$2/bin/python" -r "$1"
}

# venv NAME [CREATE]: prints the bin directory of a virtual environment that holds requirements/NAME.txt.
venv() {
  local requirements=$ROOT/tests/tools/requirements/$1.txt version directory
  need_python
  version=$({ python3 -c 'import sys; print(sys.version, sys.base_prefix)'; cat "$requirements"; } | digest)
  directory=$(cached "venv-${1//\//-}-$version" "${2:-create_venv}" "$requirements")
  echo "$directory/bin"
}

node_is_recent() { have npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; }

need_node() {
  node_is_recent && return
  # conda-forge comes first because Debian 12 has only Node.js 18.
  if have micromamba; then conda_install nodejs-22 nodejs=22; else apt_install nodejs npm; fi
  node_is_recent || die "the JavaScript SDK and the console need Node.js 20 or later. Install that, or micromamba, and run this again."
}

# Prints the path of a Node.js of version 22 or later, which MCP's conformance suite needs.
node_22() {
  if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then
    have micromamba || die "MCP's conformance suite needs Node.js 22 or later. Install that, or micromamba, and run this again."
    conda_install nodejs-22 nodejs=22
  fi
  command -v node
}

# need_node_modules DIRECTORY: makes its node_modules match its lock file.
need_node_modules() {
  local stamp=$1/node_modules/.installed-lock.json
  need_node
  cmp -s "$1/package-lock.json" "$stamp" && return
  say "Installing the npm packages of ${1#"$ROOT"/}"
  (cd "$1" && npm ci --cache "$CACHE/npm" --prefer-offline --ignore-scripts --no-audit --no-fund >&2)
  cp "$1/package-lock.json" "$stamp"
}

# Puts a Postgres server of version 15 or later first on PATH. Debian keeps its servers off PATH.
find_postgres() {
  local initdb
  while read -r initdb; do
    if [[ -x $initdb && $("$initdb" --version) =~ \)\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 15)); then
      PATH=$(dirname "$(realpath "$initdb")"):$PATH
      return
    fi
  done < <(command -v initdb || true; printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -rV)
  return 1
}

need_postgres() {
  find_postgres && return
  if ! can_use_apt && have micromamba; then conda_install postgresql 'postgresql>=15'; else apt_install postgresql; fi
  find_postgres || die "Postgres 15 or later is needed: install it and put its initdb on PATH"
}

# Prints the path of Chromium: CHROMIUM if that is set, or else the system's.
chromium_binary() {
  local name
  for name in "${CHROMIUM:-chromium}" chromium-browser google-chrome; do
    command -v "$name" && return
  done
  apt_install chromium
  command -v chromium
}

# Prints the path of llama.cpp's server.
llama_server() {
  if ! have llama-server; then
    have micromamba || die "the real-model test needs llama.cpp. Put llama-server on PATH," \
      "or install micromamba (https://mamba.readthedocs.io) and run this again to get it from conda-forge."
    conda_install "llama.cpp-$LLAMA_CPP_BUILD" "llama.cpp=$LLAMA_CPP_BUILD=cpu*"
  fi
  command -v llama-server
}

convert_model() {
  local bin
  bin=$(venv model)
  "$bin/hf" download "$MODEL" config.json tokenizer.json tokenizer_config.json model.safetensors \
    --revision "$MODEL_REVISION" --local-dir "$1/source" --quiet
  "$bin/python" "$ROOT/tests/tools/to_gguf.py" "$1/source" "$1/model.gguf"
  rm -r "$1/source"
}

# Prints the path of a small real model that llama.cpp can serve.
model_file() {
  local version directory
  version=$({ echo "$MODEL $MODEL_REVISION"; cat "$ROOT/tests/tools/to_gguf.py"; } | digest)
  directory=$(cached "model-$version" convert_model)
  echo "$directory/model.gguf"
}

build_rust_peer() {
  cargo build --quiet --release --locked --manifest-path "$1/Cargo.toml" --target-dir "$2/target"
  mv "$2/target/release/rust_agent" "$2"
  rm -r "$2/target"
}

# Prints the path of the benchmark's agent on the a2a-protocol-server crate.
rust_peer_binary() {
  local crate=$ROOT/tests/bench/rust_agent version directory
  version=$(cat "$crate"/Cargo.{toml,lock} "$crate/src/main.rs" | digest)
  directory=$(cached "rust-peer-$version" build_rust_peer "$crate")
  echo "$directory/rust_agent"
}

# portico_binary CARGO_ARGUMENTS...: runs cargo and prints the path of the `portico` that it built.
portico_binary() {
  need_python
  (cd "$ROOT" && cargo "$@" --locked --message-format=json-render-diagnostics) | python3 -c '
import json, sys
built = [message for message in map(json.loads, sys.stdin) if message.get("executable")]
paths = [m["executable"] for m in built if m["target"]["name"] == "portico" and not m["profile"]["test"]]
print(paths[0]) if paths else sys.exit("error: cargo built no portico binary")'
}
