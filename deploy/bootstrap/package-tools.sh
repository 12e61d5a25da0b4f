#!/bin/sh
# Installs what `make install` and `make package` need.
set -eu
# shellcheck source=deploy/bootstrap/common.sh
. "$(dirname "$0")/common.sh"

need_python
have strip || apt_install binutils
[ -d "$deps/libraries" ] || apt_install dpkg-dev
