#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: list-series.sh SOURCE PATCHES
#
# Print the patches of the series in PATCHES that are for the kernel in SOURCE.
# A line that ends in "# from 6.12.N" is for that version and later ones.
set -eu

while read -r patch condition || [ -n "$patch" ]; do
	case $patch in '' | '#'*) continue ;; esac
	if [ -n "$condition" ]; then
		first=${condition#"# from 6.12."}
		case $first in '' | *[!0-9]* | "$condition")
			echo "$0: $2/series: after $patch, write '# from 6.12.N' or nothing" >&2
			exit 2
			;;
		esac
		sublevel=$(sed -n 's/^SUBLEVEL = //p' "$1/Makefile")
		[ "$sublevel" -ge "$first" ] || continue
	fi
	echo "$patch"
done <"$2/series"
