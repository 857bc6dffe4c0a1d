#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: verify.sh TREE MODTOOL
#
# Verify vmlinux and every module in the built tree TREE, unless kR^X is off
# there. A tree that fails loses its image, so that nothing boots or ships it.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
modtool=$2
cd "$1"
grep -qx CONFIG_KRX=y .config || exit 0

verify() {
	local files modules report status=0

	if [[ ! -x $modtool ]]; then
		echo "$0: cannot run $modtool: run 'make modtool', or set MODTOOL" >&2
		return 1
	fi
	mapfile -t modules < <(sed 's/\.o$/.ko/' modules.order)
	files=$("$here/within-limit.sh" vmlinux "${modules[@]}") || return
	mapfile -t files <<<"$files"
	modules=("${files[@]:1}")

	report=$("$modtool" check "${files[0]}") || status=$?
	if ((status)); then
		grep -v ': reviewed (' <<<"$report" >&2
		echo "$0: give these reads a check, or an entry in arch/x86/krx/reviewed.S" >&2
	else
		echo "  VERIFY  ${report##*$'\n'}"
	fi

	if ((${#modules[@]})); then
		"$here/verify_modules.py" --modtool "$modtool" --system-map System.map \
			"${modules[@]}" || return
	fi
	return "$status"
}

if ! verify; then
	rm -f arch/x86/boot/bzImage
	exit 1
fi
