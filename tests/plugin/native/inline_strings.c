// SPDX-License-Identifier: GPL-2.0-only
/* Reads that -minline-all-stringops makes of library calls. */
#include "cases.h"

static char buffer[4096];

CASE(copy_of_any_length, 0)
{
	__builtin_memcpy(buffer, p, n * 100);
	return buffer[290];
}

CASE(copy_of_a_page, 0)
{
	__builtin_memcpy(buffer, p, sizeof(buffer));
	return buffer[n];
}

CASE(compare_first, 0)
{
	return __builtin_memcmp(p, "\xff\xff\xff", n) < 0;
}

CASE(compare_second, 0)
{
	return __builtin_memcmp("\xff\xff\xff", p, n) < 0;
}

CASE(length, 0)
{
	return (long)__builtin_strlen(p);
}
