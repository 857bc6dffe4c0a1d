#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Puts the gate's helper and the host's policy into the initramfs of a kR^X kernel.
# shellcheck disable=SC2154 # dracut sets these variables

check() {
	[[ $kernel == *+krx[0-9]* ]] || return 255
}

depends() {
	return 0
}

install() {
	local file unit=krx-initrd-policy.service

	inst_multiple /usr/sbin/krx-modtool
	# There is no DKMS tree in an initramfs, so its exceptions go in as hashes.
	if [[ -d $dracutsysrootdir/etc/krx ]] &&
		! /usr/sbin/krx-modtool policy refresh --root "${dracutsysrootdir:-/}" >/dev/null; then
		dwarn "kR^X: until that is mended, the initramfs of $kernel may lack its policy"
	fi
	for file in "$dracutsysrootdir"/etc/krx/{policy.toml,policy.d/*.toml,dkms-hashes.json}; do
		if [[ -e $file ]]; then
			inst_simple "${file#"$dracutsysrootdir"}"
		fi
	done

	# An exception names a module's hash, which stripping would change.
	# shellcheck disable=SC2034 # dracut reads it
	do_strip=no

	if dracut_module_included systemd; then
		inst_simple "$moddir/$unit" "$systemdsystemunitdir/$unit"
		# systemctl cannot add to sysinit.target yet: dracut installs that after this module.
		mkdir -p "$initdir$systemdsystemunitdir/sysinit.target.wants"
		ln -sf "../$unit" "$initdir$systemdsystemunitdir/sysinit.target.wants"
	else
		inst_hook cmdline 00 "$moddir/krx-policy.sh"
	fi
}
