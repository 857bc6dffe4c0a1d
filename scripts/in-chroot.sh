#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: in-chroot.sh ROOT SUITE SHARED online|offline COMMAND...
#
# Run a command in a Debian build root, made on first use, in which the directory
# SHARED is /build. Online, the root is upgraded first and keeps what the command
# installs. Offline, there is no network and every change to the root is dropped.
# This goes through sudo, and then gives what is in SHARED back to its owner.
set -euo pipefail

root=$1
suite=$2
shared=$3
network=$4
shift 4

if ((EUID)); then
	if ! command -v sudo >/dev/null; then
		echo "$0: a clean chroot takes root: install sudo, or leave out SUITE to build here" >&2
		exit 2
	fi
	# Root's files would spoil the user's own cache.
	unset CCACHE_DIR
	passed=(DEB_BUILD_OPTIONS "${!DPKG_DEB_@}" "${!CCACHE_@}" "${!SECURE_BOOT_@}")
	exec sudo "${passed[@]/#/--preserve-env=}" "$0" "$root" "$suite" "$shared" "$network" "$@"
fi

apt_source() {
	local uri

	# shellcheck disable=SC2016 # apt expands this
	uri=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Label: $1" | sed 1q)
	if [[ ! $uri ]]; then
		echo "$0: apt has no $1 source: add one, and run 'apt-get update'" >&2
		return 2
	fi
	echo "deb $uri $2 main"
}

bootstrap() {
	local main security options

	main=$(apt_source Debian "$suite")
	security=$(apt_source Debian-Security "$suite-security")
	# How this host reaches its mirror, which may be a snapshot or behind a proxy.
	options=$(apt-config dump --no-empty Acquire::Check-{Date,Valid-Until} Acquire::http::Proxy)
	rm -rf --one-file-system "$root"
	mkdir -p "$root"
	unshare --mount mmdebstrap --variant=buildd --include=apt,ccache \
		--dpkgopt=force-unsafe-io --aptopt="$options"$'\nAPT::Install-Recommends "0";' \
		"$suite" "$root" "$main" "$security"
	touch "$root.ready"
}

enter() {
	local cache variable environment=(PATH=/usr/sbin:/usr/bin HOME=/nonexistent LC_ALL=C.UTF-8)

	if [[ $network == offline ]]; then
		mkdir -p "$root.overlay"
		mount -t tmpfs changes "$root.overlay"
		mkdir "$root.overlay"/{upper,work,root}
		mount -t overlay -o "lowerdir=$root,upperdir=$root.overlay/upper,workdir=$root.overlay/work" \
			root "$root.overlay/root"
		root=$root.overlay/root
	else
		cp -L /etc/hosts /etc/resolv.conf "$root/etc"
	fi
	cache=$(ccache --get-config cache_dir)
	mkdir -p "$root"/{build,ccache} "$cache"
	mount --bind "$shared" "$root/build"
	mount --bind "$cache" "$root/ccache"
	mount -t proc proc "$root/proc"
	mount --rbind /dev "$root/dev"

	for variable in DEB_BUILD_OPTIONS "${!DPKG_DEB_@}" "${!CCACHE_@}"; do
		environment+=("$variable=${!variable-}")
	done
	environment+=(CCACHE_DIR=/ccache DEBIAN_FRONTEND=noninteractive)
	for variable in "${!SECURE_BOOT_@}"; do
		touch "$root/run/$variable"
		mount --bind --read-only "${!variable}" "$root/run/$variable"
		environment+=("$variable=/run/$variable")
	done
	if [[ $network == online ]]; then
		env -i "${environment[@]}" chroot "$root" sh -ec 'apt-get -qq update; apt-get -qq dist-upgrade'
	fi
	exec env -i "${environment[@]}" chroot "$root" "$@"
}

if [[ ${KRX_HAS_NAMESPACES-} ]]; then
	enter "$@"
fi
[[ -e $root.ready ]] || bootstrap
namespaces=(--mount --pid --kill-child)
[[ $network == online ]] || namespaces+=(--net)
trap 'chown -R --reference="$shared" "$shared"' EXIT
KRX_HAS_NAMESPACES=1 unshare "${namespaces[@]}" "$0" "$root" "$suite" "$shared" "$network" "$@"
