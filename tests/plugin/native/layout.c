// SPDX-License-Identifier: GPL-2.0-only
/* Compiled without the plugin, and linked with --wrap=main. */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <err.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "layout.h"

#define STACK_SIZE (16 * MIB)

int real_main(void) __asm__("__real_main");
int wrap_main(void) __asm__("__wrap_main");

char *_krx_percpu_limit;

static sigjmp_buf stopped;
static int status;

long identity(long value)
{
	return value;
}

void *launder(void *pointer)
{
	return pointer;
}

static char *map(char *start, size_t size)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;

	if (mmap(start, size, PROT_READ | PROT_WRITE, flags, -1, 0) != start)
		err(2, "mmap at %p", start);
	return start;
}

void fill_regions(void)
{
	/* Bytes from 1 to 61, with a NUL now and then to end strings. */
	for (long i = 0; i < 4096; i++)
		DATA_REGION[i] = (char)(i % 128 == 127 ? 0 : 1 + i * 7 % 61);
	for (long done = 4096; done < REGION_SIZE; done *= 2)
		memcpy(DATA_REGION + done, DATA_REGION, done);
	memcpy(CODE_REGION, DATA_REGION, REGION_SIZE);
}

static void stop(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (number == SIGILL && !memcmp(info->si_addr, "\x0f\xb9\xc0", 3))
		siglongjmp(stopped, TRAPPED);
	siglongjmp(stopped, FAULTED);
}

enum outcome attempt(void (*action)(void))
{
	static char handler_stack[1 << 16];
	stack_t stack = { .ss_sp = handler_stack, .ss_size = sizeof(handler_stack) };
	struct sigaction handler = { .sa_sigaction = stop, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	sigaltstack(&stack, NULL);
	sigaction(SIGILL, &handler, NULL);
	sigaction(SIGSEGV, &handler, NULL);
	switch (sigsetjmp(stopped, true)) {
	case TRAPPED:
		return TRAPPED;
	case FAULTED:
		return FAULTED;
	default:
		action();
		return RETURNED;
	}
}

static void call_main(void)
{
	status = real_main();
}

/* The process's own stack lies above the limit, so main() runs on another. */
int wrap_main(void)
{
	static ucontext_t outer, inner;

	map(DATA_REGION, REGION_SIZE);
	map(CODE_REGION, REGION_SIZE);
	if (syscall(SYS_arch_prctl, ARCH_SET_GS, GS_BASE))
		err(2, "arch_prctl");
	_krx_percpu_limit = _krx_edata - GS_BASE;

	getcontext(&inner);
	inner.uc_stack.ss_sp = map(DATA_REGION - 2 * STACK_SIZE, STACK_SIZE);
	inner.uc_stack.ss_size = STACK_SIZE;
	inner.uc_link = &outer;
	makecontext(&inner, call_main, 0);
	swapcontext(&outer, &inner);
	return status;
}
