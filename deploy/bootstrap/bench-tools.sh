#!/bin/sh
# Installs what `make bench` needs beyond the test tools. nginx and Redis come with those.
set -eu
# shellcheck source=deploy/bootstrap/common.sh
. "$(dirname "$0")/common.sh"

have haproxy || [ -x /usr/sbin/haproxy ] || apt_install haproxy
