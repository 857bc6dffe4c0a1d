#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: install.sh image|headers|debug TREE DESTDIR
#
# Install one package's share of the built kernel in TREE. The Makefile sets
# KERNEL_CC, MODTOOL, JOBS and HEADERS.
set -euo pipefail

part=$1
destination=$3
here=$(cd "$(dirname "$0")" && pwd)
cd "$2"
release=$(cat include/config/kernel.release)
modules=$destination/usr/lib/modules/$release

install_data() {
	install -D -m 644 "$@"
}

# Copies every module below $1, and lists the copies.
copy_modules() {
	local object

	while read -r object; do
		install_data "${object%.o}.ko" "$1/kernel/${object%.o}.ko"
		echo "$1/kernel/${object%.o}.ko"
	done <modules.order
}

install_image() {
	local copies digest

	install_data arch/x86/boot/bzImage "$modules/vmlinuz"
	if [[ ${SECURE_BOOT_KEY-} ]]; then
		sbsign --key "$SECURE_BOOT_KEY" --cert "${SECURE_BOOT_CERT:?}" \
			--output "$modules/vmlinuz" arch/x86/boot/bzImage
	fi
	install_data .config "$modules/config"
	install_data -t "$modules" modules.builtin modules.builtin.modinfo
	sed 's|^\(.*\)\.o$|kernel/\1.ko|' modules.order >"$modules/modules.order"
	echo "ffffffffffffffff B The debug package of $release has the symbols" >"$modules/System.map"

	copies=$(copy_modules "$modules")
	mapfile -t copies <<<"$copies"
	strip --strip-debug "${copies[@]}"
	# The gate takes the build key's signature for proof, so verify these very bytes.
	"$here/verify_modules.py" --modtool "$MODTOOL" --system-map System.map "${copies[@]}"
	digest=$(source/scripts/config --state MODULE_SIG_HASH)
	printf '%s\0' "${copies[@]}" | xargs -0 -P "$JOBS" -n 1 \
		scripts/sign-file "$digest" certs/signing_key.{pem,x509}
	# The kernel's own decompressor knows no other checksum, and has little memory.
	printf '%s\0' "${copies[@]}" | xargs -0 -P "$JOBS" -n 32 \
		xz --check=crc32 --lzma2=dict=1MiB --force
}

install_headers() {
	local headers=${HEADERS:-/usr/src/linux-headers-$release}
	local tree=$destination$headers

	srctree=$(realpath source) SRCARCH=x86 CC=gcc HOSTCC=gcc \
		source/scripts/package/install-extmod-build "$tree"
	install_data -t "$tree" .config
	# DKMS takes its compiler from here, and so does Debian's kbuild.
	printf 'override ARCH = x86\noverride KERNELRELEASE = %s\nCC = %s\n' \
		"$release" "$KERNEL_CC" >"$tree/.kernelvariables"
	ln -sf "/var/lib/krx-gcc-plugin/$KERNEL_CC/krx.so" "$tree/scripts/gcc-plugins/krx.so"
	find "$tree" -name .gitignore -delete
	# Device-tree prefixes and the like, for other architectures.
	find "$tree" -xtype l ! -name krx.so -delete
	mkdir -p "$modules"
	ln -sfn "$headers" "$modules/build"
}

install_debug() {
	local debug=$destination/usr/lib/debug/lib/modules/$release

	install_data -t "$debug" vmlinux System.map
	copy_modules "$debug" >/dev/null
}

"install_$part"
