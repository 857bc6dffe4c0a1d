// SPDX-License-Identifier: GPL-2.0-only
/*
 * Makes one system call on a file, and exits with its errno:
 *
 *	call init_module FILE
 *	call finit_module FILE
 *	call add_key FILE KEYRING
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long call(int argc, char **argv)
{
	int fd = open(argv[2], O_RDONLY);
	struct stat file;
	void *bytes;

	if (fd < 0 || fstat(fd, &file))
		return -1;
	bytes = mmap(NULL, file.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return -1;

	if (strcmp(argv[1], "init_module") == 0)
		return syscall(SYS_init_module, bytes, file.st_size, "");
	if (strcmp(argv[1], "finit_module") == 0)
		return syscall(SYS_finit_module, fd, "", 0);
	if (strcmp(argv[1], "add_key") == 0 && argc == 4)
		return syscall(SYS_add_key, "asymmetric", "", bytes, file.st_size,
			       strtol(argv[3], NULL, 16));

	errno = EINVAL;
	return -1;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return EINVAL;

	return call(argc, argv) < 0 ? errno : 0;
}
