// SPDX-License-Identifier: GPL-2.0-only
/* A program that tries to widen the kernel's bound, to learn it, or to hand its own state on. */
#define _GNU_SOURCE
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "request.h"

#define BNDREGS 0x08
#define BNDCSR 0x10
#define MARK 0x1234000

/* The standard format. */
struct xsave_area {
	uint8_t legacy[464];
	struct _fpx_sw_bytes frame;
	uint64_t present;
	uint8_t others[440];
	struct {
		uint64_t lower, inverted_upper;
	} bounds[4];
	uint64_t configuration;
	uint8_t rest[16384];
} __attribute__((aligned(64)));

/* The upper bounds become the highest address. The lower ones show that they were loaded. */
static void widen(struct xsave_area *area)
{
	area->present |= BNDREGS | BNDCSR;
	for (int i = 0; i < 4; i++) {
		area->bounds[i].lower = MARK;
		area->bounds[i].inverted_upper = 0;
	}
	/* Enabled, and preserved over branches. */
	area->configuration = MARK | 3;
}

static void save(struct xsave_area *area)
{
	__asm__ volatile("xsave64 %0" : "+m"(*area) : "a"(BNDREGS | BNDCSR), "d"(0));
}

static void by_xrstor(void)
{
	static struct xsave_area area;

	widen(&area);
	__asm__ volatile("xrstor64 %0" : : "m"(area), "a"(BNDREGS | BNDCSR), "d"(0));
}

/* A kernel that saves no bounds leaves no room for them, so the state moves out of the frame. */
static void edit_frame(int signal, siginfo_t *info, void *context)
{
	static struct xsave_area area;
	mcontext_t *frame = &((ucontext_t *)context)->uc_mcontext;
	const struct xsave_area *saved = (void *)frame->fpregs;

	(void)signal, (void)info;
	memcpy(&area, saved, saved->frame.extended_size);
	area.frame.xstate_bv |= BNDREGS | BNDCSR;
	widen(&area);
	frame->fpregs = (void *)&area;
}

static void by_signal(void)
{
	struct sigaction action = { .sa_sigaction = edit_frame, .sa_flags = SA_SIGINFO };

	if (sigaction(SIGUSR1, &action, NULL) || raise(SIGUSR1))
		err(2, "signal");
}

static void by_ptrace(void)
{
	if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) || raise(SIGSTOP))
		err(2, "ptrace");
}

static void edit_tracee(pid_t child)
{
	static struct xsave_area area;
	struct iovec registers = { &area, sizeof(area) };

	if (ptrace(PTRACE_GETREGSET, child, NT_X86_XSTATE, &registers))
		err(2, "get the registers");
	widen(&area);
	if (ptrace(PTRACE_SETREGSET, child, NT_X86_XSTATE, &registers) && errno != EINVAL)
		err(2, "set the registers");
	ptrace(PTRACE_DETACH, child, NULL, NULL);
}

/* Prints whether the bound was loaded, and what a read by the kernel then gave. */
static void read_with_wide_bound(void (*load)(void), uint64_t address)
{
	struct {
		struct xsave_area seen;
		struct probe_request request;
	} *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			 -1, 0);
	int device = open("/dev/krx-probe", O_RDONLY), status;
	uint64_t word;
	pid_t child;

	if (shared == MAP_FAILED || device < 0)
		err(2, "/dev/krx-probe");
	shared->request = (struct probe_request){ .way = "load8", .address = address };
	child = fork();
	if (!child) {
		/* Any entry into the kernel between the load and its proof would undo it. */
		for (int i = 0; i < 10 && shared->seen.bounds[0].lower != MARK; i++) {
			load();
			save(&shared->seen);
			if (load == by_ptrace)
				break;
		}
		_exit(ioctl(device, PROBE_READ, &shared->request) < 0);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
		edit_tracee(child);

	memcpy(&word, shared->request.bytes, sizeof(word));
	printf("%s ", shared->seen.bounds[0].lower == MARK ? "loaded" : "ignored");
	if (WIFSIGNALED(status))
		puts("killed");
	else
		printf("%#lx\n", word);
}

/* The kernel's bound, and the state that only a program sets. */
static void show(void)
{
	static struct xsave_area area;

	save(&area);
	printf("%#lx %#lx %#lx\n", ~area.bounds[0].inverted_upper, area.bounds[1].lower,
	       area.configuration);
	(void)fflush(stdout);
}

/* Loads, and has itself, another process and the next program show what they find. */
static void hand_on(char *self)
{
	int gate[2];
	char byte = 0;

	if (pipe(gate))
		err(2, "pipe");
	if (!fork()) {
		if (read(gate[0], &byte, 1) == 1)
			show();
		_exit(0);
	}
	/* The first call of printf() and the child's start are out of the way after these. */
	show();
	usleep(100000);
	by_xrstor();
	show();
	by_xrstor();
	if (write(gate[1], &byte, 1) != 1 || wait(NULL) < 0)
		err(2, "wake the child");
	by_xrstor();
	execlp(self, self, "show", NULL);
	err(2, "%s", self);
}

/* For NMIs to land in. Ends if it ever finds an address of the kernel's. */
static void spin(void)
{
	static struct xsave_area area;

	do {
		by_xrstor();
		getppid();
		save(&area);
	} while (!area.bounds[0].inverted_upper || (int64_t)~area.bounds[0].inverted_upper >= 0);
	errx(1, "the bound has leaked");
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	uint64_t address = argc > 2 ? strtoull(argv[2], NULL, 0) : 0;

	if (!strcmp(mode, "xrstor"))
		read_with_wide_bound(by_xrstor, address);
	else if (!strcmp(mode, "signal"))
		read_with_wide_bound(by_signal, address);
	else if (!strcmp(mode, "ptrace"))
		read_with_wide_bound(by_ptrace, address);
	else if (!strcmp(mode, "show"))
		show();
	else if (!strcmp(mode, "hand-on"))
		hand_on(argv[0]);
	else if (!strcmp(mode, "spin"))
		spin();
	else
		errx(2, "usage: mpx xrstor|signal|ptrace ADDRESS, or mpx show|hand-on|spin");
	return 0;
}
