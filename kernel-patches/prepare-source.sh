#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: prepare-source.sh TARBALL TREE PATCHES
#
# Make TREE the kernel source of TARBALL with the series in PATCHES and our
# files. Only files whose contents change are written, so that kbuild rebuilds
# no more than it must after a patch is edited.
set -eu

tarball=$1
tree=$2
patches=$3
here=$(cd "$(dirname "$0")" && pwd)
originals=$tree.orig

"$here/unpack-source.sh" "$tarball" "$tree" "$patches"

series=$("$here/list-series.sh" "$tree" "$patches")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -R "$originals"/* "$stage"
for patch in $series; do
	if ! patch -d "$stage" -p1 --silent --force --fuzz=0 --no-backup-if-mismatch \
		<"$patches/$patch" >&2; then
		echo "$0: $patches/$patch does not apply to $tarball: run 'make update'" >&2
		exit 1
	fi
	sed -n '\|^--- /dev/null|{n;s|^+++ b/||p}' "$patches/$patch"
done >"$originals/.created"
cp -R "$here/files"/* "$stage"

rsync --recursive --checksum "$stage/" "$tree"
