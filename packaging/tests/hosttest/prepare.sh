#!/bin/sh
# Installs what the host tests need beside their npm packages, unless it is there: two of Debian's
# packages, and as DIR/bin/node a Node that is new enough for the conformance suite.
set -eu
dir=${1:?usage: prepare.sh DIR}
PATH=$PATH:/usr/sbin:/sbin

if ! command -v chromium >/dev/null || ! command -v ip >/dev/null; then
	sudo=$([ "$(id -u)" = 0 ] || echo sudo)
	$sudo apt-get update -qq
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade chromium
fi

new_enough() { "$1" -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)' 2>/dev/null; }

if new_enough "$dir/bin/node"; then
	exit
elif new_enough node; then
	mkdir -p "$dir/bin"
	ln -sf "$(command -v node)" "$dir/bin/node"
elif command -v micromamba >/dev/null; then
	micromamba create -q -y -p "$(realpath -m "$dir")" -c conda-forge nodejs=24.16.0
else
	echo "cannot run the conformance suite: it needs Node 24 or newer. Put one on the PATH, or install micromamba, which then fetches one." >&2
	exit 1
fi
