// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: find_copies SECRET PUBLIC MEMORY
 *
 * Looks for runs of 64 bytes of SECRET in MEMORY, at any alignment. Prints a
 * line for each: "public" if PUBLIC holds the run too, or else "secret", then
 * its offsets in MEMORY and in SECRET.
 */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define RUN 64
/* A run that is nearly all padding matches by chance, wherever memory is blank. */
#define MIN_CONTENT 16
#define MULTIPLIER 0x9e3779b97f4a7c15U

struct file {
	const uint8_t *bytes;
	size_t size;
};

struct slot {
	/* One more than the run's offset in the secret, or 0 if the slot is free. */
	uint32_t place;
	uint16_t tag;
	bool is_public;
};

static struct file secret;
static struct slot *runs;
static unsigned int index_bits = 1;

static struct file map(const char *path)
{
	int descriptor = open(path, O_RDONLY);
	struct stat status;
	void *bytes;

	if (descriptor < 0 || fstat(descriptor, &status))
		err(2, "%s", path);
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	if (bytes == MAP_FAILED)
		err(2, "%s", path);
	return (struct file){ bytes, status.st_size };
}

static struct slot *slot_of(const uint8_t *run, uint64_t hash)
{
	size_t mask = ((size_t)1 << index_bits) - 1;
	uint16_t tag = hash >> 16;

	for (size_t i = hash >> (64 - index_bits);; i = (i + 1) & mask) {
		struct slot *slot = &runs[i];

		if (!slot->place) {
			slot->tag = tag;
			return slot;
		}
		if (slot->tag == tag && !memcmp(secret.bytes + slot->place - 1, run, RUN))
			return slot;
	}
}

static bool is_content(uint8_t byte)
{
	return byte != 0x00 && byte != 0x90 && byte != 0xcc && byte != 0xff;
}

/* @visit returns whether to go on after the run, rather than at its second byte. */
static void each_run(struct file file, bool (*visit)(struct slot *slot, size_t offset))
{
	uint64_t hash = 0, oldest_weight = 1;
	size_t next = 0;
	int content = 0;

	for (int i = 0; i < RUN; i++)
		oldest_weight *= MULTIPLIER;
	for (size_t end = 0; end < file.size; end++) {
		uint8_t leaving = end >= RUN ? file.bytes[end - RUN] : 0;
		size_t start = end + 1 - RUN;

		hash = (hash + file.bytes[end] - leaving * oldest_weight) * MULTIPLIER;
		content += is_content(file.bytes[end]) - is_content(leaving);
		if (end + 1 >= RUN && start >= next && content >= MIN_CONTENT &&
		    visit(slot_of(file.bytes + start, hash), start))
			next = end + 1;
	}
}

static bool remember(struct slot *slot, size_t offset)
{
	slot->place = offset + 1;
	return false;
}

static bool mark_public(struct slot *slot, size_t offset __attribute__((unused)))
{
	slot->is_public = slot->place;
	return false;
}

/* A public run is not skipped, since a secret one may overlap it. */
static bool report(struct slot *slot, size_t offset)
{
	static size_t next_public;

	if (!slot->place || (slot->is_public && offset < next_public))
		return false;
	printf("%s %zu %u\n", slot->is_public ? "public" : "secret", offset, slot->place - 1);
	if (slot->is_public)
		next_public = offset + RUN;
	return !slot->is_public;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: find_copies SECRET PUBLIC MEMORY");
	secret = map(argv[1]);
	/* A run starts at each byte, and a quarter of the slots stay free. */
	while (((size_t)1 << index_bits) / 4 * 3 <= secret.size)
		index_bits++;
	runs = calloc((size_t)1 << index_bits, sizeof(*runs));
	if (!runs)
		err(2, "the index");
	each_run(secret, remember);
	each_run(map(argv[2]), mark_public);
	each_run(map(argv[3]), report);
	return 0;
}
