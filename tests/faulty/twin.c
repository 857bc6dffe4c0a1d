// SPDX-License-Identifier: GPL-2.0-only
/*
 * A static function with the name of one in faults.c. It is larger than that
 * one with any padding that the shuffle can leave, so a log tells them apart.
 */
#include <linux/compiler.h>

#include "twin.h"

static __attribute__((noipa)) void twin(void (*function)(void))
{
	asm volatile(".fill 8192, 1, 0x90");
	function(); /* the large twin's call */
	barrier();
}

void call_other_twin(void (*function)(void))
{
	twin(function);
	barrier();
}
