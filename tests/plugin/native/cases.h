/* SPDX-License-Identifier: GPL-2.0-only */
/* A case gets a pointer into the middle of a region, less its bias, and the number 3. */
#ifndef CASES_H
#define CASES_H

#include "layout.h"

struct test_case {
	const char *name;
	long (*run)(char *p, long n);
	long bias;
};

#define OPAQUE __attribute__((noipa))

#define CASE(name, bias)                                                                     \
	OPAQUE static long name(char *p, long n);                                            \
	static const struct test_case case_##name                                            \
		__attribute__((used, section("cases"), aligned(8))) = { #name, name, bias }; \
	static long name(char *p, long n)

#endif
