#!/bin/sh
# Runs a command in a new network namespace that has only the loopback interface. Linux only.
set -eu

if [ "$1" != --inside ]; then
  [ "$(id -u)" != 0 ] || exec unshare --net sh "$0" --inside "$@"
  # Anyone else needs a user namespace, and its capabilities only until the interface is up.
  exec unshare --user --map-current-user --keep-caps --net sh "$0" --inside \
    setpriv --inh-caps=-all --ambient-caps=-all "$@"
fi

shift
PATH="$PATH:/usr/sbin:/sbin" ip link set lo up
exec "$@"
