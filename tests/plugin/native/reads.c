// SPDX-License-Identifier: GPL-2.0-only
/* Every way to read memory. Each case must trap on code and work on data. */
#include <emmintrin.h>
#include <stdarg.h>
#include <string.h>

#include "cases.h"

#define LONG_AT(address) (*(long *)(address))
#define FAR (1L << 29)

struct large {
	long words[40];
};

static char table[64];

CASE(byte, 0)
{
	return *p;
}
CASE(word, 0)
{
	return *(unsigned short *)p;
}
CASE(field, 0)
{
	return LONG_AT(p + 0x150);
}
CASE(field_before, 0)
{
	return LONG_AT(p - 0x150);
}
CASE(field_at_last_near_offset, 0xffff)
{
	return p[0xffff];
}
CASE(field_at_first_far_offset, 0x10000)
{
	return p[0x10000];
}
CASE(field_far_ahead, FAR)
{
	return LONG_AT(p + FAR);
}
CASE(field_far_behind, -FAR)
{
	return LONG_AT(p - FAR);
}
CASE(field_beyond_32_bits, 16 * FAR)
{
	return LONG_AT(p + 16 * FAR);
}
CASE(indexed, 0)
{
	return ((long *)p)[n];
}
CASE(index_is_the_address, 0)
{
	return ((long *)launder(0))[(long)p / 8];
}
CASE(symbol_and_index, 0)
{
	return table[identity(p - table)];
}
CASE(stack_and_index, 0)
{
	char local[64];

	return local[identity(p - (char *)launder(local))];
}

CASE(address_of_32_bits, 0)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the cast makes the 32-bit address. */
	return *(int *)(unsigned long)((unsigned int)(long)p + (unsigned int)n * 4);
}

CASE(bounded_index, 0)
{
	return ((long *)p)[n & 7];
}

CASE(index_too_large_for_its_bound, 0)
{
	long *data = launder(DATA_REGION);

	return data[0] + data[identity((long *)p - data) & 0xfffff];
}

CASE(second_of_two_pointers, 0)
{
	long *data = launder(DATA_REGION);

	return *data + LONG_AT(p);
}

CASE(chosen_pointer, 0)
{
	long *data = launder(DATA_REGION);
	long first = *data;

	return *(first > n ? (long *)p : data);
}

CASE(pointer_from_memory, 0)
{
	char **volatile slot = (char **)launder((void *)&p);

	return **slot;
}

CASE(after_a_store, 0)
{
	*(volatile char *)p = 1;
	return *(volatile char *)(p + 1);
}

CASE(loop_forward, 0)
{
	long sum = 0;

	for (long i = 0; i < n * 20; i++)
		sum += ((int *)p)[i];
	return sum;
}

CASE(loop_backward, 0)
{
	long sum = 0;

	for (char *end = p - n * 20; p > end; p--)
		sum = sum * 3 % 1000 + *p;
	return sum;
}

CASE(loop_that_strides_over_the_guard, 0)
{
	long sum = 0;

	for (char *at = p - (p > _krx_edata ? 3 * MIB : 0); at <= p; at += 3 * MIB)
		sum = *(volatile unsigned char *)at;
	return sum;
}

CASE(loop_that_creeps_over_the_guard, 0)
{
	char *at = launder(DATA_REGION);
	long first = *(volatile unsigned char *)at;

	while (at != p) {
		at += 64;
		__asm__("" : "+r"(at));
	}
	return first + *at;
}

CASE(struct_copy, 0)
{
	struct large copy = *(struct large *)p;

	return ((struct large *)launder(&copy))->words[39];
}

OPAQUE static long last_word(struct large value)
{
	return value.words[39];
}
CASE(struct_argument, 0)
{
	return last_word(*(struct large *)p);
}

OPAQUE static long seventh(long a, long b, long c, long d, long e, long f, long g)
{
	return a + b + c + d + e + f + g;
}
CASE(pushed_argument, 0)
{
	return seventh(n, n, n, n, n, n, LONG_AT(p)) + 1;
}

CASE(compare, 0)
{
	return LONG_AT(p) > n;
}
CASE(bit_test, 0)
{
	return LONG_AT(p) & 1L << 40 ? identity(1) : n;
}
CASE(divisor, 0)
{
	return n * 1000 / *p;
}
CASE(bit_field, 0)
{
	struct {
		unsigned int low : 5, middle : 13;
	} *bits = (void *)p;

	return bits->middle;
}

CASE(with_live_flags, 0)
{
	unsigned __int128 wide = (unsigned __int128)n << 64 | (unsigned long)-n;

	wide += (unsigned __int128)*(unsigned long *)(p + n) << 64 | (unsigned long)n;
	return (long)(wide >> 64);
}

CASE(increment, 0)
{
	LONG_AT(p) += n;
	return 0;
}

CASE(set_high_bit, 0)
{
	LONG_AT(p) |= 1L << 50;
	return 0;
}

CASE(atomic_load, 0)
{
	return __atomic_load_n((long *)p, __ATOMIC_SEQ_CST);
}
CASE(atomic_add, 0)
{
	return __atomic_fetch_add((long *)p, n, __ATOMIC_SEQ_CST);
}
CASE(atomic_exchange, 0)
{
	return __atomic_exchange_n((long *)p, n, __ATOMIC_SEQ_CST);
}
CASE(atomic_compare, 0)
{
	return __sync_val_compare_and_swap((long *)p, n, 0);
}
CASE(atomic_bit, 0)
{
	return !!(__atomic_fetch_or((int *)p, 16, __ATOMIC_SEQ_CST) & 16);
}

CASE(sse_scalar, 0)
{
	return *(double *)p > 0;
}
CASE(sse_vector, 0)
{
	return _mm_movemask_epi8(_mm_cmpgt_epi8(*(__m128i *)p, _mm_set1_epi8(30)));
}
CASE(x87, 0)
{
	return (long double)*(float *)p * (long double)n > 0;
}

CASE(inline_memcpy, 0)
{
	long copy[3];

	__builtin_memcpy(copy, p, sizeof(copy));
	return ((long *)launder(copy))[2];
}

CASE(call_through_memory, 0)
{
	long (*volatile * slot)(long) = (long (**)(long))p;

	*slot = identity;
	return (*(long (**)(long))launder(p))(n) + 1;
}

CASE(tail_call_through_memory, 0)
{
	long (*volatile * slot)(long) = (long (**)(long))p;

	*slot = identity;
	return (*(long (**)(long))launder(p))(n);
}

CASE(after_a_jump_table, 0)
{
	switch (n) {
	case 0:
		return identity(7);
	case 1:
		return identity(n) * 5;
	case 2:
		return p[2];
	case 3:
		return p[9] + 1;
	case 4:
		return identity(9) - 1;
	case 5:
		return p[1] * 3L;
	default:
		return 0;
	}
}

CASE(after_a_computed_goto, 0)
{
	static void *const labels[] = { &&skip, &&read };

	goto *labels[n & 1];
read:
	return *p;
skip:
	return 0;
}

OPAQUE static long next_argument(va_list arguments)
{
	/* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): the caller builds it. */
	return va_arg(arguments, long);
}

CASE(variadic_argument, 0)
{
	struct {
		unsigned int gp_offset, fp_offset;
		void *overflow_area, *save_area;
	} arguments = { 48, 176, p, 0 };

	return next_argument(launder(&arguments));
}

/* The new stack pointer is checked, although this function reads nothing through it. */
CASE(stack_pointer_moved_there, 0)
{
	char *volatile moved = __builtin_alloca(identity((char *)__builtin_frame_address(0) - p));

	return moved != 0;
}

/* Nothing is free for the address, so a register is pushed. */
CASE(with_no_free_register, 0)
{
	register long r8 __asm__("r8") = 8, r9 __asm__("r9") = 9;
	register long r10 __asm__("r10") = 10, r11 __asm__("r11") = 11;
	long a = 1, c = 2, d = 4, value;

	__asm__ volatile(""
			 : "+a"(a), "+c"(c), "+d"(d), "+S"(p), "+D"(n), "+r"(r8), "+r"(r9),
			   "+r"(r10), "+r"(r11));
	value = ((volatile long *)p)[n];
	__asm__ volatile(""
			 : "+a"(a), "+c"(c), "+d"(d), "+S"(p), "+D"(n), "+r"(r8), "+r"(r9),
			   "+r"(r10), "+r"(r11));
	return value + a + c * 3 + d * 5 + r8 + r9 + r10 + r11;
}

CASE(per_cpu, GS_BASE)
{
	return *(long __seg_gs *)p;
}
CASE(per_cpu_indexed, GS_BASE)
{
	return ((long __seg_gs *)p)[n];
}

CASE(asm_load, 0)
{
	long value;

	__asm__("movq %1, %0" : "=r"(value) : "m"(LONG_AT(p + n)));
	return value;
}

CASE(asm_update, 0)
{
	__asm__ volatile("lock; xaddq %0, %1" : "+r"(n), "+m"(LONG_AT(p)));
	return n;
}

CASE(asm_second_operand, 0)
{
	__asm__("addq %1, %0; addq %2, %0"
		: "+&r"(n)
		: "m"(LONG_AT(launder(DATA_REGION))), "m"(LONG_AT(p)));
	return n;
}

CASE(asm_per_cpu, GS_BASE)
{
	__asm__("addq %%gs:%1, %0" : "+r"(n) : "m"(LONG_AT(p)));
	return n;
}

CASE(asm_masked_bit_test, 0)
{
	bool set;

	__asm__("andl $63, %k1; btq %1, %2" : "=@ccc"(set), "+&r"(n) : "m"(LONG_AT(p)));
	return set;
}

CASE(asm_goto, 0)
{
	__asm__ goto("cmpb $0, %0; jne %l1" : : "m"(*p) : : nonzero);
	return 0;
nonzero:
	return 1;
}
