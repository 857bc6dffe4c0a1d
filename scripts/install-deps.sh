#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: install-deps.sh GROUP...
#
# Installs the Debian packages that the named groups need and this machine
# lacks. With everything in place it is silent and needs no privileges.
set -euo pipefail

readonly RUST_VERSION=1.85
wanted=()

die() {
	echo "install-deps: $*" >&2
	exit 2
}

debian_major() {
	# shellcheck source=/dev/null
	(. /etc/os-release && echo "${VERSION_ID-}")
}

has_new_cargo() {
	local version
	version=$(cargo --version 2>/dev/null | cut -d' ' -f2) &&
		dpkg --compare-versions "$version" ge "$RUST_VERSION"
}

is_packaged_cargo() {
	local path
	path=$(command -v cargo) || return 0
	[[ $(realpath "$path") == /usr/bin/cargo ]]
}

# Debian 12's own Rust is too old. The one it keeps for web browsers is not.
want_rust() {
	local on_12=$1 on_later=$2
	# shellcheck disable=SC2206 # lists of words
	if [[ $(debian_major) == 12 ]]; then wanted+=($on_12); else wanted+=($on_later); fi
}

# A GCC that is not Debian's has no package for its plugin headers. It brings them, or lacks them.
want_plugin_headers() {
	local directory
	directory=$(gcc -print-file-name=plugin)
	if [[ $(gcc -print-libgcc-file-name) == /usr/lib/gcc/* ]]; then
		wanted+=("gcc-$(gcc -dumpversion | cut -d. -f1)-plugin-dev")
	elif [[ ! -e $directory/include/gcc-plugin.h ]]; then
		die "$(command -v gcc) has no plugin headers, and would hide Debian's GCC:" \
			"configure it with --enable-plugin or take it off PATH"
	fi
}

want() {
	case $1 in
	compiler)
		wanted+=(binutils g++ gcc libc6-dev make)
		;;
	plugin)
		wanted+=(libmpc-dev)
		want_plugin_headers
		;;
	modtool)
		wanted+=(ca-certificates)
		if ! has_new_cargo; then
			is_packaged_cargo || die "$(command -v cargo) is not Rust $RUST_VERSION or" \
				"later, and would hide Debian's: run 'rustup update' or take it off PATH"
			want_rust "cargo-web rustc-web" "cargo rustc"
		fi
		;;
	kernel)
		wanted+=(linux-config-6.12 linux-source-6.12 bc bison ccache flex kmod libelf-dev
			libssl-dev openssl pahole patch perl python3 python3-pyelftools rsync xz-utils zstd)
		;;
	update)
		wanted+=(quilt)
		;;
	guest)
		wanted+=(busybox-static cpio kmod python3 qemu-system-x86)
		;;
	test)
		wanted+=(csmith libcsmith-dev e2fsprogs openssl ovmf python3-jsonschema
			python3-matplotlib python3-pyelftools python3-pytest python3-pytest-xdist
			quilt rpm sbsigntool systemd time udev)
		;;
	tools)
		wanted+=(bpftrace kexec-tools linux-perf makedumpfile)
		;;
	bench)
		# tests/bench/packages.py unpacks the benchmarks themselves, so that no server starts.
		wanted+=(debian-archive-keyring python3-matplotlib util-linux)
		;;
	gadgets)
		wanted+=(python3-ropgadget)
		;;
	native)
		wanted+=(linux-source-6.12 python3 tcl xz-utils)
		;;
	long)
		wanted+=(chromium chromium-driver prometheus prometheus-node-exporter python3-selenium)
		;;
	full)
		wanted+=(debian-archive-keyring file gcc-multilib libcap-dev libnuma-dev mmdebstrap
			openssh-client)
		;;
	debs)
		wanted+=(apt-utils ccache git gpg gpg-agent mmdebstrap)
		;;
	debs_here)
		wanted+=(build-essential debhelper sbsigntool)
		want_rust "cargo-web rustc-web" "cargo rustc"
		;;
	rpms)
		wanted+=(cpio createrepo-c file git gpg gpg-agent rpm)
		;;
	packages)
		wanted+=(autopkgtest debian-archive-keyring dosfstools fdisk gpg gpg-agent mmdebstrap
			mtools piuparts rpmlint xz-utils)
		;;
	lint)
		wanted+=(clang-format clang-tidy git libsqlite3-dev python3-git python3-ply python3-venv
			shellcheck)
		if is_packaged_cargo; then
			want_rust "rust-web-clippy rustfmt-web" "rust-clippy rustfmt"
		elif ! { cargo clippy --version && cargo fmt --version; } &>/dev/null; then
			die "your Rust lacks its linters: run 'rustup component add clippy rustfmt'"
		fi
		;;
	*)
		die "no group is named '$1': choose from plugin, modtool, kernel, update, guest, test," \
			"tools, bench, gadgets, native, long, full, debs, debs_here, rpms, packages, lint"
		;;
	esac
}

install_missing() {
	local package installed missing=() as_root=()

	# shellcheck disable=SC2016 # dpkg-query expands these
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "${wanted[@]}" 2>/dev/null) || :
	for package in $(printf '%s\n' "${wanted[@]}" | sort -u); do
		grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID)); then
		command -v sudo >/dev/null ||
			die "sudo is missing, so run this as root: apt-get install ${missing[*]}"
		as_root=(sudo)
	fi
	echo "Installing with apt: ${missing[*]}"
	# One unreachable third-party source must not stop us. A missing package will.
	"${as_root[@]}" apt-get -qq update || :
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -q -y --no-install-recommends install "${missing[@]}" ||
		die "apt failed. On Debian 12, linux-source-6.12 and cargo-web need the" \
			"bookworm-security source. Once that is mended, run make again."
}

(($#)) || die "usage: install-deps.sh GROUP..."
command -v dpkg-query >/dev/null ||
	die "this is not Debian: install the equivalents of the packages in $0," \
		"then run make with INSTALL_DEPS=true"

# The name of the plugin headers' package depends on the default compiler.
want compiler
command -v gcc >/dev/null || install_missing
for group; do
	want "$group"
done
install_missing
