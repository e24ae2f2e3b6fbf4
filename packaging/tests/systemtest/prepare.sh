#!/bin/sh
# Installs what the system tests need on a Debian host, unless it is there.
set -eu
for program in mmdebstrap systemd-nspawn; do
	command -v "$program" >/dev/null && continue
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive exec apt-get install -y -qq --no-install-recommends --no-upgrade \
		mmdebstrap systemd-container
done
