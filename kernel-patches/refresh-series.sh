#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: refresh-series.sh SOURCE PATCHES
#
# Rewrite the series in PATCHES so that it applies to SOURCE without fuzz.
# Hunks that do not apply even with fuzz are named and left out, and the exit
# status is then 1. SOURCE does not change.
set -euo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
QUILT_PATCHES=$(realpath "$2")
export QUILT_PATCHES QUILT_SERIES=$stage/.series LC_ALL=C
"$(dirname "$0")/list-series.sh" "$1" "$2" >"$QUILT_SERIES"
cp -R "$1"/* "$stage"
cd "$stage"

series() {
	quilt --quiltrc=- "$@"
}

name_conflicts() {
	awk -v patch="$1" '
		/^patching file / { file = $3 }
		/^Hunk #[0-9]+ FAILED at / {
			print "  CONFLICT " patch ": hunk " $2 " near " file ":" $5 + 0
		}
		/^\|--- a\// { print "  CONFLICT " patch ": " substr($2, 3) " is gone" }
		/already exists/ { print "  CONFLICT " patch ": " $0 }'
}

status=0
while patch=$(series next 2>/dev/null); do
	patch=${patch##*/}
	if series push --fuzz=0 &>/dev/null; then
		continue
	elif series push &>/dev/null; then
		echo "  REFRESH  $patch: its context has changed"
	else
		# A forced push ends with status 1 when it leaves hunks out.
		{ series push -f 2>&1 || :; } | name_conflicts "$patch"
		status=1
	fi
	series refresh -p ab --no-index --no-timestamps >/dev/null || exit 2
done

# patch(1) refuses a patch that has lost all its hunks.
for patch in $(series series); do
	if ! grep -q '^@@ ' "$QUILT_PATCHES/${patch##*/}"; then
		sed -i "/^${patch##*/}\( \|$\)/d" "$QUILT_PATCHES/series"
	fi
done
exit $status
