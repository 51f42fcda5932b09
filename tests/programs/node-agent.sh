#!/bin/sh
# Stands in for ssh: runs Open MPI's daemon on this machine, under the host name that was asked for.
while [ "${1#-}" != "$1" ]; do shift; done
export SIMULATED_HOST="$1" LD_PRELOAD="$FAKE_HOST_LIBRARY"
shift
exec sh -c "$*"
