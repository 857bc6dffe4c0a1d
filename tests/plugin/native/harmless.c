// SPDX-License-Identifier: GPL-2.0-only
/* These hold a pointer to code but never read through it. None may trap. */
#include "cases.h"

#define IS_CODE(p) ((char *)(p) >= _krx_edata)

CASE(early_return, 0)
{
	if (IS_CODE(p))
		return -1;
	return *p;
}

CASE(error_pointer, 0)
{
	long *object = launder(IS_CODE(p) ? (char *)launder(0) - 22 : p);

	if ((unsigned long)object >= -4095UL)
		return (long)object;
	return object[0] + object[1];
}

CASE(loop_that_never_runs, 0)
{
	long count = identity(IS_CODE(p) ? 0 : n), sum = 0;

	for (long i = 0; i < count; i++)
		sum += ((volatile char *)p)[i];
	return sum;
}

CASE(loop_that_skips_its_read, 0)
{
	long wanted = identity(IS_CODE(p) ? -1 : 1), sum = 0;

	for (long i = 0; i < n * 5; i++)
		if (i == wanted)
			sum += *(volatile char *)p;
	return sum;
}

CASE(loop_that_leaves_first, 0)
{
	volatile long stop = IS_CODE(p) ? 0 : 9;
	long sum = 0;

	for (long i = 0; i != stop; i++)
		sum += *(volatile char *)p++;
	return sum;
}

CASE(asm_goto_that_leaves, 0)
{
	__asm__ goto("testq %0, %0; jnz %l1" : : "r"((long)IS_CODE(p)) : : out);
	return *p;
out:
	return -1;
}

CASE(base_out_of_range_with_index, 0)
{
	return ((volatile char *)p)[identity(DATA_REGION - p)];
}

CASE(base_out_of_range_with_offset, 0)
{
	char *base = launder(DATA_REGION + 3 * MIB);

	return base[-3 * MIB];
}

CASE(store, 0)
{
	*(volatile long *)p = n;
	return 0;
}

CASE(prefetch, 0)
{
	__builtin_prefetch(p);
	return 0;
}

CASE(address_only, 0)
{
	return (char *)launder(&((long *)p)[n]) - p;
}

CASE(asm_store, 0)
{
	__asm__ volatile("testq %2, %2; movq %2, %0; sete %1"
			 : "=m"(*(long *)p), "=m"(p[8])
			 : "r"(n));
	return 0;
}

CASE(asm_address_only, 0)
{
	char *address;

	__asm__ volatile("prefetcht0 %1; clflush %1; leaq %1, %0" : "=r"(address) : "m"(*p));
	return address - p;
}

CASE(asm_unreferenced_operand, 0)
{
	__asm__ volatile("nop # %0" : "+m"(*p));
	return 0;
}

CASE(asm_soft_check, 0)
{
	long value = -14;

	__asm__("# krx:self-checked\n"
		"cmpq $_krx_edata, %2; jae 1f; movq (%2), %0; 1:"
		: "+r"(value)
		: "m"(*(long *)p), "r"(p));
	return value;
}

/* With a red zone, the check's pushes would overwrite the array. */
CASE(leaf_with_locals, 0)
{
	volatile long local[4] = { 1, 2, 3, 4 };
	long picked = local[n];

	return picked + local[0] + local[1] + local[2] + local[3];
}

CASE(variable_length_array, 0)
{
	long sum = 0;

	for (long size = 1; size <= n; size++) {
		long array[size];

		array[size - 1] = size;
		sum += ((long *)launder(array))[size - 1];
	}
	return sum;
}

CASE(huge_frame, 0)
{
	volatile char array[3 * MIB];

	array[0] = 1;
	array[sizeof(array) - 1] = 2;
	return identity(array[0]) + array[sizeof(array) - 1];
}

CASE(realigned_frame, 0)
{
	long aligned[8] __attribute__((aligned(64))) = { 1, 2, 3, 4 };
	char *extra = __builtin_alloca(n * 8);

	launder(extra);
	return ((long *)launder(aligned))[n];
}

static char huge_array[3 * MIB] = { 1 };
CASE(far_into_an_array, 0)
{
	return ((volatile char *)huge_array)[2 * MIB + 5];
}
