// SPDX-License-Identifier: GPL-2.0-only
/* FOR TEST GUESTS ONLY. A chain of calls with a frame of every kind. */
#include <linux/compiler.h>
#include <linux/instruction_pointer.h>
#include <linux/math.h>
#include <linux/stdarg.h>
#include <linux/types.h>

#include "chain.h"

typedef void action_t(void);

static unsigned long innermost_caller;

static __attribute__((noipa)) long innermost(long a, long b, long c, long d, long e, long f,
					     action_t *action, long g)
{
	innermost_caller = _RET_IP_;
	action();
	return a + b + c + d + e + f + g;
}

static __attribute__((noipa)) long by_tail_call(long a, long b, long c, long d, long e, long f,
						long g, action_t *action)
{
	return innermost(a, b, c, d, e, f, action, 2 * g);
}

static __attribute__((noipa)) long variadic(int count, ...)
{
	va_list arguments;
	action_t *action;
	long sum = 0;

	va_start(arguments, count);
	while (count--)
		sum += va_arg(arguments, long);
	action = va_arg(arguments, action_t *);
	va_end(arguments);

	sum = by_tail_call(1, 1, 1, 1, 1, 1, sum, action);
	/* This function is smaller than that. */
	return abs((long)(innermost_caller - _THIS_IP_)) < 1024 ? sum : 0;
}

/* A size that varies makes the compiler keep the address of the arguments in a register. */
static __attribute__((noipa)) long realigned(long a, long b, long c, long d, long e, long f,
					     action_t *action)
{
	long aligned __aligned(64) = a;
	void *sized = __builtin_alloca(b);

	barrier_data(&aligned);
	barrier_data(sized);
	return variadic(6, aligned, b, c, d, e, f, action) + 100;
}

bool chain(action_t *action)
{
	return realigned(1, 2, 3, 4, 5, 6, action) == 6 + 2 * 21 + 100;
}
