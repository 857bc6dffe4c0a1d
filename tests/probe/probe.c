// SPDX-License-Identifier: GPL-2.0-only
/* The driver's user-space end: asks for one read, and prints the bytes in hex. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "request.h"

static unsigned long long number(const char *text)
{
	char *end;
	unsigned long long value;

	errno = 0;
	value = strtoull(text, &end, 0);
	if (errno || end == text || *end)
		errx(2, "'%s' is not a 64-bit number", text);
	return value;
}

int main(int argc, char **argv)
{
	static struct probe_request request;
	int device, size;

	if (argc < 3 || argc > 4)
		errx(2, "usage: probe WAY ADDRESS [ARGUMENT]");
	snprintf(request.way, sizeof(request.way), "%s", argv[1]);
	request.address = number(argv[2]);
	request.argument = argc == 4 ? number(argv[3]) : 0;

	device = open("/dev/krx-probe", O_RDONLY);
	if (device < 0)
		err(2, "load krx_probe.ko first: /dev/krx-probe");
	size = ioctl(device, PROBE_READ, &request);
	if (size < 0 && errno == ENOENT)
		errx(2, "the driver has no way named '%s'", argv[1]);
	if (size < 0)
		err(1, "%s", argv[1]);

	for (int i = 0; i < size; i++)
		printf("%02x", request.bytes[i]);
	putchar('\n');
	return 0;
}
