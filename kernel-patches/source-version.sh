#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: source-version.sh TARBALL
#
# Print the version of the kernel source in TARBALL, such as 6.12.122.
set -eu

version=$(tar -xOf "$1" --occurrence --wildcards --no-wildcards-match-slash '*/Makefile' |
	awk '/^(VERSION|PATCHLEVEL|SUBLEVEL) = / { printf "%s%s", dot, $3; dot = "." }')
if [ -z "$version" ]; then
	echo "$0: $1 holds no kernel source: install linux-source-6.12, or set KERNEL_TARBALL" >&2
	exit 1
fi
echo "$version"
