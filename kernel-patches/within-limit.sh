#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: within-limit.sh FILE...
#
# Debug information can take vmlinux or a large driver past the size that
# the verifier reads. Print each FILE, or for a large one the name of a copy
# without it. The copy stays, for 'krx-modtool explain'.
set -eu

find "$@" -size +128M -exec sh -ec 'for file; do
	objcopy --strip-debug "$file" "$file.stripped"; done' - {} +
find "$@" -size +128M -printf '%p.stripped\n' -o -print
