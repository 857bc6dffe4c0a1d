#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: update.sh TARBALL SOURCE TREE MAKE-ARGUMENT...
#
# Move the series to the kernel source in TARBALL. One run names both the
# conflicts and the unproven reads. The checkout changes only if there are none.
set -euo pipefail
cd "$(dirname "$0")"

tarball=$1
source=$2
tree=$3
shift 3

control=../debian/control
old=$(sed -n '/linux-source-6.12 (>= /{s/.*(>= \([0-9.]*\)).*/\1/p;q}' "$control")
gcc=$(sed -n '/-plugin-dev/{s/.*gcc-\([0-9]*\)-plugin-dev.*/\1/p;q}' "$control")
new=$(./source-version.sh "$tarball")
if [[ ! $new =~ ^6\.12\.([0-9]+)$ ]] || ((10#${BASH_REMATCH[1]} < ${old##*.})); then
	printf '%s: %q holds Linux %q: set KERNEL_TARBALL to a 6.12 from %s on\n' \
		"$0" "$tarball" "$new" "$old" >&2
	exit 2
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -R patches "$stage"
faults=()

./unpack-source.sh "$tarball" "$source" patches
./refresh-series.sh "$source.orig" "$stage/patches" >"$stage/report" ||
	faults+=("edit the patches that conflict")
cat "$stage/report"

if ! "${MAKE:-make}" "$@" SERIES="$stage/patches" KBUILD_FLAGS=-k kernel; then
	faults+=("mend what the build has named; reads are verified once it links")
fi

if ((${#faults[@]})); then
	# It may lack a hunk that no verifier would miss.
	rm -f "$tree/arch/x86/boot/bzImage"
	cat "$stage/report" >&2
	printf "$0: nothing has moved to $new: %s\n" "${faults[@]}" >&2
	exit 1
fi

../debian/gencontrol "$new" "$gcc" >"$stage/control"
rsync --recursive --checksum "$stage/patches" .
cp "$stage/control" "$control"
echo "The series has moved from $old to $new. Read 'git diff', and run 'make test'."
