#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: krx-check-plugin.sh CC PLUGIN FLAG...
#
# Succeed if CC loads the kR^X plugin with these flags. Otherwise say how to
# mend that.

cc=$1
plugin=$2
shift 2

loads() {
	# shellcheck disable=SC2086 # CC may start with a wrapper
	complaint=$($cc "$@" -fno-pie -fsyntax-only -x c /dev/null 2>&1)
}

loads "$@" && exit 0

link=$(readlink "$plugin")
case $link in
/var/lib/krx-gcc-plugin/*)
	compiler=$(basename "$(dirname "$link")")
	# A package manager may build drivers before it runs the compiler's triggers.
	if [ -w /var/lib ] && [ -x /usr/sbin/update-krx-plugin ]; then
		/usr/sbin/update-krx-plugin "$compiler" >&2 && loads "$@" && exit 0
	fi
	fix="build with CC=$compiler, have the krx-gcc-plugin package up to date,"
	fix="$fix and run 'update-krx-plugin $compiler' as root"
	;;
*)
	fix="build with the kernel's own compiler, or rebuild the plugin for this one"
	fix="$fix and copy it to $(realpath -m "$plugin")"
	;;
esac

printf '%s\nkrx: to build modules for this kernel, %s\n' "$complaint" "$fix" >&2
exit 1
