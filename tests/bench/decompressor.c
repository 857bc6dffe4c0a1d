// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: decompressor REPORT_OFFSET [PAYLOAD SCRATCH_SIZE]
 *
 * Runs the objects of a built kernel's decompressor natively. With misc.o they
 * unpack and shuffle the kernel; without it they shuffle PAYLOAD. Prints the
 * cycles of both steps, from the struct krx_boot_report at REPORT_OFFSET.
 */
#include <cpuid.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define ROOM ((size_t)256 << 20)
#define LOADFLAGS 0x211
#define KASLR_FLAG 2
#define VIRTUAL_OFFSET 0x20000000UL

/* Weak, so that misc.o can stand in for them. */
__attribute__((weak)) uint8_t *boot_params_ptr;
__attribute__((weak)) unsigned long kernel_scratch_size;
__attribute__((weak)) unsigned long decompress_kernel(uint8_t *output, unsigned long virt_addr,
						      void (*error)(char *));
void krx_shuffle_kernel(uint8_t *image, uint8_t *payload_end, unsigned long virt_addr);

bool has_cpuflag(int flag)
{
	unsigned int eax, ebx, ecx, edx;

	/* Only RDRAND is asked for. */
	(void)flag;
	return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && ecx & bit_RDRND;
}

void error(char *message)
{
	errx(1, "%s", message);
}

static void shuffle_payload(uint8_t *image, const char *path, const char *scratch_size)
{
	FILE *payload = fopen(path, "rb");
	size_t size = payload ? fread(image, 1, ROOM, payload) : 0;

	if (!size || fclose(payload))
		err(1, "cannot read %s", path);
	kernel_scratch_size = strtoul(scratch_size, NULL, 0);
	krx_shuffle_kernel(image, image + size, VIRTUAL_OFFSET);
}

int main(int argc, char **argv)
{
	static uint8_t boot_params[4096] = { [LOADFLAGS] = KASLR_FLAG };
	/* At boot no page faults in. */
	uint8_t *image = mmap(NULL, ROOM, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (image == MAP_FAILED)
		err(1, "cannot map memory");
	boot_params_ptr = boot_params;

	if (argc == 2 && decompress_kernel)
		decompress_kernel(image, VIRTUAL_OFFSET, error);
	else if (argc == 4)
		shuffle_payload(image, argv[2], argv[3]);
	else
		errx(2, "usage: decompressor REPORT_OFFSET [PAYLOAD SCRATCH_SIZE]");

	const uint64_t *report = (uint64_t *)(image + strtoul(argv[1], NULL, 0));

	printf("%lu %lu\n", report[0], report[1]);
	return 0;
}
