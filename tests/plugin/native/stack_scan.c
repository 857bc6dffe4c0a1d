// SPDX-License-Identifier: GPL-2.0-only
// Prints the addresses of `chain` that lie on the stack, in the live part and in the dead part.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define CHAINED __attribute__((noipa, section("chain")))

enum {
	DEPTH = 8,
	WORDS = 512
};

extern const char __start_chain[], __stop_chain[]; // NOLINT: the linker names them

static uintptr_t seen[WORDS];
static volatile int sink;

// Inline, so that the copy's own call overwrites nothing.
static inline __attribute__((always_inline)) void look(void)
{
	void *to = seen;
	long count = WORDS;

	asm volatile("lea -%c2(%%rsp), %%rsi; rep movsq"
		     : "+D"(to), "+c"(count)
		     : "i"(sizeof(seen) / 2)
		     : "rsi", "memory");
}

CHAINED void descend(int depth, int looks) // NOLINT(misc-no-recursion)
{
	if (depth)
		descend(depth - 1, looks);
	else if (looks)
		look();
	sink = depth;
}

static void show(const char *part)
{
	printf("%s", part);
	for (int i = 0; i < WORDS; i++)
		if (seen[i] > (uintptr_t)__start_chain && seen[i] < (uintptr_t)__stop_chain)
			printf(" %d:%lu:%d", i, seen[i], *(const unsigned char *)seen[i]); // NOLINT
	printf("\n");
}

int main(void)
{
	// So that there is stack on both sides.
	volatile char above[sizeof(seen)] = { 0 };

	descend(DEPTH, above[0]);
	look();
	show("dead");
	descend(DEPTH, 1);
	show("live");
	return 0;
}
