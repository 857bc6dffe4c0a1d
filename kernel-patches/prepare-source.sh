#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: prepare-source.sh TARBALL TREE
#
# Make TREE the kernel source of TARBALL with our patches and files. Only files
# whose contents change are written, so that kbuild rebuilds no more than it
# must after a patch is edited.
set -eu

tarball=$1
tree=$2
here=$(cd "$(dirname "$0")" && pwd)
# The distribution's version of every file that a patch has ever touched.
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

series=$(sed '/^#/d' "$here/patches/series")
for patch in $series; do
	sed -n 's|^--- a/||p' "$here/patches/$patch"
done | while read -r file; do
	if [ ! -e "$originals/$file" ] && [ -e "$tree/$file" ] &&
		! grep -qxF "$file" "$originals/.created" 2>/dev/null; then
		(cd "$tree" && cp --parents "$file" "$originals")
	fi
done

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -R "$originals"/* "$stage"
for patch in $series; do
	if ! patch -d "$stage" -p1 --silent --force --fuzz=0 --no-backup-if-mismatch \
		<"$here/patches/$patch" >&2; then
		echo "$0: patches/$patch does not apply to $tarball: refresh it" >&2
		exit 1
	fi
	sed -n '\|^--- /dev/null|{n;s|^+++ b/||p}' "$here/patches/$patch"
done >"$originals/.created"
cp -R "$here/files"/* "$stage"

rsync --recursive --checksum "$stage/" "$tree"
