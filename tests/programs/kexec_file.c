// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: kexec_file now|on-crash KERNEL INITRAMFS PARAMETERS
 *
 * Loads a kernel with kexec_file_load(), and with `now` starts it.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kexec.h>
#include <string.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_or_die(const char *path)
{
	int descriptor = open(path, O_RDONLY);

	if (descriptor < 0)
		err(2, "%s", path);
	return descriptor;
}

int main(int argc, char **argv)
{
	long flags;

	if (argc != 5)
		errx(2, "usage: kexec_file now|on-crash KERNEL INITRAMFS PARAMETERS");
	flags = strcmp(argv[1], "now") != 0 ? KEXEC_FILE_ON_CRASH : 0;
	if (syscall(SYS_kexec_file_load, open_or_die(argv[2]), open_or_die(argv[3]),
		    strlen(argv[4]) + 1, argv[4], flags))
		err(1, "kexec_file_load");
	if (!flags && reboot(RB_KEXEC))
		err(1, "reboot");
	return 0;
}
