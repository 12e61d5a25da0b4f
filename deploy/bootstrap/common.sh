# shellcheck shell=sh
# Helpers shared by the bootstrap scripts. Everything that is not a system package goes into .deps/.

root=$(cd "$(dirname "$0")/../.." && pwd)
deps=$root/.deps
mkdir -p "$deps"

say() { printf 'bootstrap: %s\n' "$*" >&2; }
fail() {
  say "$*"
  exit 1
}
have() { command -v "$1" >/dev/null 2>&1; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_install() {
  have apt-get || fail "install these with your package manager, then run make again: $*"
  dpkg-query -W -f '${Status}\n' "$@" 2>&1 | grep -qv '^install ok installed$' || return 0
  say "installing $*"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# make_venv DIR
make_venv() {
  [ -x "$1/bin/pip" ] && return 0
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
  python3 -m venv "$1"
}

# conda_install PREFIX SPEC...: makes PREFIX from conda-forge, unless it was made from these specs.
conda_install() {
  prefix=$1
  shift
  [ "$(cat "$prefix/.specs" 2>/dev/null)" = "$*" ] && return 0
  say "installing $* into $prefix"
  rm -rf "$prefix"
  if have micromamba; then
    micromamba create -q -y -r "$deps/mamba" -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null
  else
    make_venv "$deps/rattler"
    "$deps/rattler/bin/pip" install -q py-rattler
    "$deps/rattler/bin/python" "$root/deploy/bootstrap/conda_install.py" "$prefix" "$@"
  fi
  echo "$*" >"$prefix/.specs"
}
