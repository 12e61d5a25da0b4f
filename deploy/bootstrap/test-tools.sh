#!/bin/sh
# Installs the outside clients, servers and linters that the tests and .ci/run use.
set -eu
# shellcheck source=deploy/bootstrap/common.sh
. "$(dirname "$0")/common.sh"

apt_install libnss-wrapper libfaketime libokhttp-java nghttp2-client strace
have cc || apt_install gcc libc6-dev
have javac || apt_install default-jdk-headless
conda_install "$deps/tools" openssl=3.5 curl nginx redis-server shellcheck

requirements=$root/Tests/Interop/requirements.txt
if ! cmp -s "$requirements" "$deps/python/requirements.txt"; then
  say "installing Python packages into $deps/python"
  make_venv "$deps/python"
  "$deps/python/bin/pip" install -q -r "$requirements"
  cp "$requirements" "$deps/python/requirements.txt"
fi
