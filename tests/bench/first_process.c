// SPDX-License-Identifier: GPL-2.0-only
/* An init that prints the free memory and the back end, and resets the machine. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

static void mount_at(const char *type, const char *place)
{
	if (mkdir(place, 0755) || mount(type, place, type, 0, NULL))
		err(1, "%s", place);
}

/* MemFree leaves out the pages on the per-CPU lists, whose number varies by megabytes. */
static long free_pages(void)
{
	static const char *const labels[] = { "pages free", "count:" };
	FILE *zones = fopen("/proc/zoneinfo", "r");
	char line[256];
	long pages = 0;

	if (!zones)
		err(1, "/proc/zoneinfo");
	while (fgets(line, sizeof(line), zones)) {
		for (size_t i = 0; i < sizeof(labels) / sizeof(*labels); i++) {
			const char *found = strstr(line, labels[i]);

			if (found)
				pages += strtol(found + strlen(labels[i]), NULL, 10);
		}
	}
	fclose(zones);
	return pages;
}

int main(void)
{
	char backend[16] = "\n";
	FILE *file;

	mount_at("proc", "/proc");
	mount_at("sysfs", "/sys");
	file = fopen("/sys/kernel/krx/backend", "r");
	if (file && !fgets(backend, sizeof(backend), file))
		errx(1, "/sys/kernel/krx/backend is empty");
	if (file)
		fclose(file);
	printf("free_bytes=%ld backend=%s", free_pages() * getpagesize(), backend);
	fflush(stdout);
	tcdrain(STDOUT_FILENO);
	return reboot(RB_AUTOBOOT);
}
