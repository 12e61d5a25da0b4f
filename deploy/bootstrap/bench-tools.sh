#!/bin/sh
# Installs what `make bench` needs beyond the test tools. nginx and Redis come with those.
set -eu
# shellcheck source=deploy/bootstrap/common.sh
. "$(dirname "$0")/common.sh"

have cc || apt_install gcc libc6-dev
have haproxy || [ -x /usr/sbin/haproxy ] || apt_install haproxy
