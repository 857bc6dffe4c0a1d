#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: unpack-source.sh TARBALL TREE PATCHES
#
# Unpack TARBALL into TREE unless it is there already. Keep in TREE.orig the
# distribution's version of every file that the series in PATCHES touches.
set -eu

tarball=$1
tree=$2
patches=$3
originals=$tree.orig

if [ ! -r "$tarball" ]; then
	echo "$0: cannot read $tarball: install linux-source-6.12, or set KERNEL_TARBALL" >&2
	exit 1
fi

identity=$(stat -L -c '%s %Y' "$tarball")
if [ "$(cat "$originals/.tarball" 2>/dev/null)" != "$identity" ]; then
	echo "  UNPACK  $tarball"
	rm -rf "$tree" "$originals"
	mkdir -p "$tree" "$originals"
	# Fresh times: objects built from an earlier tarball are stale.
	tar -xf "$tarball" -C "$tree" --strip-components=1 --touch --no-same-owner
	echo "$identity" >"$originals/.tarball"
fi

series=$("$(dirname "$0")/list-series.sh" "$tree" "$patches")
for patch in $series; do
	sed -n 's|^--- a/||p' "$patches/$patch"
done | while read -r file; do
	if [ ! -e "$originals/$file" ] && [ -e "$tree/$file" ] &&
		! grep -qxF "$file" "$originals/.created" 2>/dev/null; then
		(cd "$tree" && cp --parents "$file" "$originals")
	fi
done
