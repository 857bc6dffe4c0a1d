#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=dash
#
# The guest's init. It reads one escaped command per line from the second
# serial port, and answers with its output, its status and the new kernel log.

/bin/busybox --install -s /bin
export PATH=/bin
ln -s /bin /sbin
mkdir -p /dev /proc /sys /tmp /mnt
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t tmpfs tmp /tmp
mount -t debugfs debug /sys/kernel/debug
mount -t tracefs tracing /sys/kernel/tracing

# From the kernel command line. It runs before the host's timing can disturb it.
[ -z "${startup-}" ] || "$startup" >/tmp/startup.out 2>&1
echo $? >/tmp/startup.status

exec <>/dev/ttyS1 >&0 2>&0
stty raw -echo 115200
echo @@ready@@

# With built-in commands alone, because a fork is slow under emulation.
count_violations() {
	violations=0
	[ ! -e /sys/kernel/krx ] || read -r violations </sys/kernel/krx/violations
}

# A full root would leave an empty script, which succeeds.
run_line() {
	if ! printf '%b\n' "$1" >/command || [ ! -s /command ]; then
		echo "cannot store the command: give the guest more memory"
		return 125
	fi
	sh -e /command </dev/null
}

# In a process of its own: init gets a signal for each orphan that ends, which
# would interrupt a reply.
(
	while read -r line; do
		count_violations
		before=$violations
		run_line "$line"
		status=$?
		count_violations
		printf '@@status %d %d@@' $status $((violations - before))
		dmesg -r -c
		echo @@done@@
	done
)
