#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# usage: set-up-stock.sh ROOT-UUID KERNEL-PARAMETERS
#
# Run in a chroot of a new disk, this does what Debian's installer would. It
# leaves the files for the EFI system partition in /tmp/esp.
set -eu

uuid=$1
parameters=$2

echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
rm -f /etc/resolv.conf /etc/apt/sources.list /etc/apt/sources.list.d/*
rm -r /.bootstrapped /srv/debs
systemd-machine-id-setup

mkdir -p /boot/efi
cat >/etc/fstab <<EOF
UUID=$uuid / ext4 defaults 0 1
LABEL=ESP /boot/efi vfat umask=0077,x-systemd.device-timeout=0 0 0
EOF

cat >/etc/systemd/system/test-agent.service <<EOF
[Unit]
After=multi-user.target
[Service]
Environment=DEBIAN_FRONTEND=noninteractive HOME=/root
ExecStart=/bin/sh /usr/local/bin/test-agent
[Install]
WantedBy=multi-user.target
EOF
systemctl enable test-agent.service

# Emulation is slow: wait longer, and leave out work that no test looks at.
mkdir -p /etc/systemd/system.conf.d
printf '[Manager]\nDefaultTimeoutStartSec=15min\n' >/etc/systemd/system.conf.d/slow.conf
systemctl mask getty.target apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
	e2scrub_all.timer e2scrub_reap.service fstrim.timer modprobe@.service
printf 'MODULES=list\nCOMPRESS=zstd\nCOMPRESSLEVEL=1\nRESUME=none\n' \
	>/etc/initramfs-tools/conf.d/small
printf '%s\n' virtio_pci virtio_blk ext4 >>/etc/initramfs-tools/modules
update-initramfs -u -k all

cat >/etc/default/grub.d/serial.cfg <<EOF
GRUB_TIMEOUT=0
GRUB_DISABLE_RECOVERY=true
GRUB_TERMINAL=serial
GRUB_SERIAL_COMMAND="serial --speed=115200"
GRUB_CMDLINE_LINUX="$parameters"
EOF
chmod -x /etc/grub.d/05_debian_theme /etc/grub.d/20_linux_xen /etc/grub.d/30_*
grub-install --target=i386-pc "$(realpath /dev/boot-disk)"
update-grub

mkdir -p /tmp/esp/EFI/BOOT /tmp/esp/EFI/debian
cp /usr/lib/shim/shimx64.efi.signed /tmp/esp/EFI/BOOT/BOOTX64.EFI
cp /usr/lib/shim/mmx64.efi.signed /tmp/esp/EFI/BOOT/mmx64.efi
cp /usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed /tmp/esp/EFI/BOOT/grubx64.efi
cat >/tmp/esp/EFI/debian/grub.cfg <<EOF
search.fs_uuid $uuid root
set prefix=(\$root)/boot/grub
configfile \$prefix/grub.cfg
EOF
