// SPDX-License-Identifier: GPL-2.0-only
// Every way to pass arguments and control. The output must not depend on the plugin.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noipa))
#define SIX long a, long b, long c, long d, long e, long f
#define SHOW(value) aligned_printf("%s = %ld\n", #value, (long)(value))

// The C library needs more alignment than a kernel's stack has.
#define ALIGNED(name)                                                            \
	__typeof__(name) aligned_##name;                                         \
	asm(".pushsection .text\naligned_" #name ": push %rbp; mov %rsp, %rbp\n" \
	    "and $-16, %rsp; call " #name "; leave; ret\n.popsection")

ALIGNED(printf);
ALIGNED(qsort);

struct large {
	long words[9];
};

APART long on_stack(SIX, long g, long h)
{
	return a + b + c + d + e + f + 100 * g + 10000 * h;
}

APART long tail_with_stack_arguments(SIX, long g, long h)
{
	return on_stack(f, e, d, c, b, a, h + 1, g + 2);
}

APART long twice(long n)
{
	return 2 * n;
}

APART long tail_through_stack(SIX, long (*next)(long))
{
	(void)b, (void)c, (void)d, (void)e, (void)f;
	return next(a);
}

APART long variadic(int count, ...)
{
	va_list arguments;
	long sum = 0;

	va_start(arguments, count);
	while (count--)
		sum = 3 * sum + va_arg(arguments, long) + (long)va_arg(arguments, long double);
	va_end(arguments);
	return sum;
}

APART struct large by_value(struct large value, long double scale)
{
	for (int i = 0; i < 9; i++)
		value.words[i] *= (long)scale;
	return value;
}

APART long misalignment(const void *address, long alignment)
{
	return (long)((uintptr_t)address % alignment);
}

APART long realigned(SIX, long g, long h)
{
	_Alignas(64) char fixed[64] = { 0 };
	char sized[a + b + c + d + e + f];

	return misalignment(fixed, 64) + misalignment(sized, 1) + 100 * g + h;
}

APART long aligned_as_the_abi_says(void)
{
	_Alignas(16) char local[16] = { 0 };

	return misalignment(local, 16);
}

APART int compare(const void *first, const void *second)
{
	return (int)(twice(*(const long *)first) - twice(*(const long *)second));
}

APART long called_back(void)
{
	long numbers[] = { 3, 1, 2 };

	aligned_qsort(numbers, 3, sizeof(*numbers), compare);
	return 100 * numbers[0] + 10 * numbers[1] + numbers[2];
}

static jmp_buf way_back;

APART void leave(int value)
{
	longjmp(way_back, value);
}

APART long jumped_back(void)
{
	if (setjmp(way_back))
		return twice(21);
	leave(1);
	return 0;
}

// Returns how far the function's answer is from its return address.
long from_assembly(void *(*function)(long));
asm(".pushsection .text\n"
    "from_assembly: push %rax; mov %rdi, %rax; mov $40, %edi; call *%rax\n"
    "1: sub $1b, %rax; pop %rcx; ret\n"
    ".popsection");

APART void *own_caller(long n)
{
	(void)n;
	return __builtin_return_address(0);
}

APART void *caller_by_tail_call(long n)
{
	return own_caller(twice(n));
}

static inline __attribute__((always_inline)) void *inlined_caller(void)
{
	return __builtin_return_address(0);
}

APART void *caller_from_realigned(long n)
{
	_Alignas(64) char fixed[64] = { 0 };
	char sized[n];

	return misalignment(fixed, 64) + misalignment(sized, 1) ? NULL : inlined_caller();
}

APART long to_assembly(void)
{
	long result;

	asm volatile("call 1f; .subsection 1; 1: mov $7, %0; ret; .previous" : "=r"(result));
	return twice(result);
}

int main(void)
{
	SHOW(on_stack(1, 2, 3, 4, 5, 6, 7, 8));
	SHOW(tail_with_stack_arguments(1, 2, 3, 4, 5, 6, 7, 8));
	SHOW(tail_through_stack(1, 2, 3, 4, 5, 6, twice));
	SHOW(variadic(7, 1L, 1.L, 2L, 2.L, 3L, 3.L, 4L, 4.L, 5L, 5.L, 6L, 6.L, 7L, 7.L));
	SHOW(by_value((struct large){ { 1, 2, 3, 4, 5, 6, 7, 8, 9 } }, 3).words[8]);
	SHOW(realigned(1, 2, 3, 4, 5, 6, 7, 8));
	SHOW(aligned_as_the_abi_says());
	SHOW(called_back());
	SHOW(jumped_back());
	SHOW(from_assembly(own_caller));
#ifdef KERNEL_STACK
	SHOW(from_assembly(caller_by_tail_call));
#endif
	SHOW(from_assembly(caller_from_realigned));
	SHOW(to_assembly());
	return 0;
}
