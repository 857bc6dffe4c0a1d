#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# Unpacks the root file system and hands over to systemd. The root starts read-only, as a disk does.
set -e

/bin/busybox --install -s /bin
export PATH=/bin
mkdir /new
mount -t tmpfs -o mode=755 root /new
tar -xf /bin/root.tar -C /new
chroot /new /bin/busybox --install -s /usr/local/bin
mount -o remount,ro root /new
exec switch_root /new /lib/systemd/systemd
