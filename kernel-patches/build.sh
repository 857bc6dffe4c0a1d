#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: build.sh OUTPUT MAKE-ARGUMENT...
#
# Run kbuild in the configured tree OUTPUT, with progress on standard output
# and everything in OUTPUT/build.log. A warning fails the build, since objtool
# exits 0 after one and leaves wrong unwind data behind.
set -euo pipefail

output=$1
shift
log=$output/build.log
touch "$output/.build-started"

show_progress() {
	local line objects=0

	while IFS= read -r line; do
		case $line in
		'  CC '* | '  AS '*)
			objects=$((objects + 1))
			if [ -t 1 ]; then
				printf '\r\033[K  %4d objects, %3d s: %.50s' \
					"$objects" "$SECONDS" "${line##* }"
			elif ((objects % 100 == 0)); then
				echo "  $objects objects, $SECONDS s"
			fi
			;;
		esac
	done
	if [ -t 1 ] && ((objects)); then
		echo
	fi
}

if ! "${MAKE:-make}" -C "$output" "$@" 2>&1 | tee "$log" | show_progress; then
	grep -v '^  [A-Z]\{2,\} ' "$log" | tail -n 40 >&2
	echo "$0: the kernel build failed; all output is in $log" >&2
	exit 1
fi

if grep -i 'warning:' "$log" >&2; then
	# Have the next run meet the same warnings, not an up-to-date tree.
	find "$output" -name '*.o' -newer "$output/.build-started" -delete
	echo "$0: the kernel built with the warnings above; all output is in $log" >&2
	exit 1
fi
