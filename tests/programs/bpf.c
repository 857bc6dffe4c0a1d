// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: bpf ebpf|xdp|socket|seccomp [COMMAND]
 *
 * Loads a BPF program of that kind and prints what it did. COMMAND runs while
 * the program is loaded.
 */
#include <err.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static int bpf(enum bpf_cmd command, union bpf_attr *attributes)
{
	long result = syscall(SYS_bpf, command, attributes, sizeof(*attributes));

	if (result < 0)
		err(1, "bpf command %d", command);
	return (int)result;
}

static int load(enum bpf_prog_type type, const struct bpf_insn *program, size_t count)
{
	static union bpf_attr request;

	request.prog_type = type;
	request.insns = (unsigned long)program;
	request.insn_cnt = count;
	request.license = (unsigned long)"GPL";
	snprintf(request.prog_name, sizeof(request.prog_name), "krx_test");
	return bpf(BPF_PROG_LOAD, &request);
}

/* Returns three times the length of the packet's payload. */
static void run_ebpf(void)
{
	static const struct bpf_insn program[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_1, offsetof(struct __sk_buff, len),
		  0 },
		{ BPF_ALU64 | BPF_MUL | BPF_K, BPF_REG_0, 0, 0, 3 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	static const char packet[14 + 50];
	static union bpf_attr run;

	run.test.prog_fd = load(BPF_PROG_TYPE_SOCKET_FILTER, program, COUNT(program));
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof(packet);
	bpf(BPF_PROG_TEST_RUN, &run);
	printf("returned %u\n", run.test.retval);
}

/* Drops every packet on the loopback device. The kernel generates a dispatcher for it. */
static void run_xdp(void)
{
	static const struct bpf_insn program[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, XDP_DROP },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	static union bpf_attr attach;

	attach.link_create.prog_fd = load(BPF_PROG_TYPE_XDP, program, COUNT(program));
	attach.link_create.target_ifindex = if_nametoindex("lo");
	attach.link_create.attach_type = BPF_XDP;
	bpf(BPF_LINK_CREATE, &attach);
}

/* Passes only the datagrams that start with 'y'. */
static void run_socket_filter(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 'y', 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0xffff),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog program = { COUNT(filter), filter };
	char received[8] = "";
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) ||
	    setsockopt(ends[1], SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)))
		err(1, "attaching the filter");
	if (write(ends[0], "no", 2) < 0 || write(ends[0], "yes", 3) < 0 ||
	    read(ends[1], received, sizeof(received) - 1) < 0)
		err(1, "sending through the filter");
	printf("received %s\n", received);
}

/* Makes getsid() fail with an error that it never has otherwise. */
static void run_seccomp(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getsid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT(filter), filter };

	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		err(1, "installing the filter");
	printf("getsid %s\n", getsid(0) < 0 && errno == EDOM ? "refused" : "allowed");
}

int main(int argc, char **argv)
{
	const char *kind = argc > 1 ? argv[1] : "";

	if (!strcmp(kind, "ebpf"))
		run_ebpf();
	else if (!strcmp(kind, "xdp"))
		run_xdp();
	else if (!strcmp(kind, "socket"))
		run_socket_filter();
	else if (!strcmp(kind, "seccomp"))
		run_seccomp();
	else
		errx(2, "usage: bpf ebpf|xdp|socket|seccomp [COMMAND]");

	if (argc > 2) {
		fflush(stdout);
		if (system(argv[2]))
			errx(1, "'%s' failed", argv[2]);
	}
	return 0;
}
