#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: configure.sh SOURCE OUTPUT FRAGMENT...
#
# Configure OUTPUT as the file BASE_CONFIG, or else allnoconfig, plus the
# fragments, of which the later win.
# Kconfig drops an option with unmet dependencies in silence; this does not.
set -eu

source=$1
output=$2
shift 2

merge() {
	awk '
	/^CONFIG_[A-Za-z0-9_]+=/ { name = $0; sub(/=.*/, "", name) }
	/^# CONFIG_[A-Za-z0-9_]+ is not set$/ { name = $2 }
	name { if (!(name in line)) order[n++] = name; line[name] = $0; name = "" }
	END { for (i = 0; i < n; i++) print line[order[i]] }' "$@"
}

kconfig() {
	"${MAKE:-make}" -s -C "$source" O="$output" CC="${KERNEL_CC:-gcc}" RUSTC=false BINDGEN=false "$@"
}

mkdir -p "$output"
wanted=$output/fragments.config
merge "$@" >"$wanted"

if [ -z "${BASE_CONFIG-}" ]; then
	kconfig KCONFIG_ALLCONFIG="$wanted" allnoconfig
elif base=$(xz --decompress --force --stdout -- "$BASE_CONFIG") &&
	printf '%s\n' "$base" | grep -qx CONFIG_X86_64=y; then
	printf '%s\n' "$base" | merge - "$wanted" >"$output/.config"
	kconfig olddefconfig
else
	echo "$0: $BASE_CONFIG is no x86-64 kernel configuration:" \
		"install linux-config-6.12, or set BASE_CONFIG" >&2
	exit 1
fi

if grep '^CONFIG_' "$wanted" | grep -vxFf "$output/.config" >&2 ||
	sed -n 's/^# \(CONFIG_[^ ]*\) is not set$/^\1=/p' "$wanted" |
	grep -f - "$output/.config" >&2; then
	echo "$0: Kconfig overruled the fragments on the options above: add their dependencies" >&2
	rm "$output/.config"
	exit 1
fi
