#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-only
#
# dracut's first hook, in an initramfs without systemd. This copy of the policy
# may be stale, so locking is left to the root file system's.

if [ -e /sys/kernel/krx/policy ]; then
	/usr/sbin/krx-modtool policy apply --no-lock >/dev/null
fi
