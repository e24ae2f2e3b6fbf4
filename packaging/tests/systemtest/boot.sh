#!/bin/sh
# Usage: unshare --mount boot.sh BASE [NSPAWN-OPTION...]
# Runs a throwaway overlay of BASE until standard input closes, which it does however the test ends.
# The mounts are private, so they go with this process.
set -eu
base=$1
shift

mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir -m 755 /run/upper /run/work /run/machine
mount -t overlay overlay -o "lowerdir=$base,upperdir=/run/upper,workdir=/run/work" /run/machine

cgroup=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/agentapprovals-systemtest-$$
mkdir "$cgroup"
finish() {
	trap '' TERM
	echo 1 >"$cgroup/cgroup.kill"
	while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.02; done
	wait
	find "$cgroup" -depth -type d -delete
}
trap finish EXIT
trap 'exit 1' HUP INT TERM

# Status 133 asks for a reboot. Each boot starts from a cgroup with no children.
while :; do
	status=0
	sh -c 'boot=$0/$$ && mkdir "$boot" && echo $$ >"$boot/cgroup.procs" && exec "$@"' "$cgroup" \
		systemd-nspawn --quiet --directory=/run/machine --boot --register=no --keep-unit --notify-ready=yes \
		--private-network --console=passive --resolv-conf=off --timezone=off --link-journal=no \
		--system-call-filter='landlock_create_ruleset landlock_add_rule landlock_restrict_self' "$@" || status=$?
	[ "$status" = 133 ] || { kill $$ && exit; }
done &
read -r _ || true
