#!/usr/bin/env bash
# Apache's zkCli.sh, over warren shell.

ZOOBINDIR=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
. "$ZOOBINDIR/zkEnv.sh"

exec "$warren" shell "$@"
