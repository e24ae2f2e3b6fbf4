#!/bin/sh
# Usage: local.sh install TREE [OWNER] | local.sh remove | local.sh purge
# The part of `make install` and `make uninstall` that needs root. It does for /usr/local what a
# package manager does for /usr, with the same scripts.
set -eu
umask 022
scripts=$(dirname "$0")/scripts
prefix=/usr/local
PATH=$prefix/bin:$PATH
manifest=$prefix/lib/agentapprovals/installed-files

fail() {
	echo "$*" >&2
	exit 1
}

# Deletes the files named on standard input, and the folders of our own that this empties.
delete() {
	(cd "$prefix" && xargs -r -d '\n' rm -f --)
	find "$prefix/lib" "$prefix/share" -type d -path '*/agentapprovals*' -empty -delete
}

case $1 in
install)
	tree=$2 owner=${3-}
	[ ! -e /usr/bin/agentapprovalsd ] ||
		fail "cannot install: the agentapprovals package is installed; upgrade that, or remove it first"
	[ -d /run/systemd/system ] ||
		fail "cannot install: systemd is not running; 'make try' and 'agentapprovalsd --dir' work without it"
	[ -n "$owner" ] || [ "${SUDO_USER:-root}" != root ] ||
		fail "cannot install: root cannot be the owner; name the account that reviews: make install OWNER=NAME"

	files=$(find "$tree" -type f -printf '%P\n')
	[ ! -e "$manifest" ] || grep -vxF "$files" "$manifest" | delete
	echo "$files" | install -D -m 644 /dev/stdin "$manifest"
	echo "$files" | while read -r file; do
		case $file in bin/*) mode=755 ;; *) mode=644 ;; esac
		install -D -m "$mode" "$tree/$file" "$prefix/$file"
	done
	"$scripts/postinstall" local
	exec aactl setup ${owner:+"--owner=$owner"}
	;;
remove | purge)
	[ -e "$manifest" ] || fail "cannot uninstall: 'make install' has put nothing in $prefix"
	"$scripts/preremove" remove
	{ cat "$manifest" && echo "$manifest"; } | delete
	"$scripts/postremove" "$1"
	;;
esac
