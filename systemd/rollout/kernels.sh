#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The installed kernels, for the scripts beside this one. KRX_ROOT is a prefix
# for every path that they use.

root=${KRX_ROOT-}
shopt -s nullglob

is_krx() {
	[[ $1 == *+krx[0-9]* ]]
}

# Newest first.
installed_kernels() {
	local image

	for image in "$root"/boot/vmlinuz-*; do
		case $image in
		*.dpkg-* | *.rpm* | *.old | *.sig | *~ | */vmlinuz-0-rescue-*) ;;
		*) echo "${image##*/vmlinuz-}" ;;
		esac
	done | sort --version-sort --reverse
}

krx_kernels() {
	local release

	for release in $(installed_kernels); do
		! is_krx "$release" || echo "$release"
	done
}

newest_stock_kernel() {
	local release

	for release in $(installed_kernels); do
		is_krx "$release" || { echo "$release" && return; }
	done
}

say() {
	echo "kR^X: $*" >&2
}
