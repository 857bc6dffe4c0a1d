// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads by the BPF JIT's code. The programs bypass the BPF verifier, and so act
 * as sound ones do once a pointer that it trusts has been overwritten.
 */
#include <linux/cred.h>
#include <asm/nospec-branch.h>

#include "bpf.h"
#include "ways.h"

#define LOAD(mode, size, offset) \
	BPF_RAW_INSN(BPF_LDX | (mode) | (size), BPF_REG_0, BPF_REG_1, offset, 0)

struct bpf_prog *probe_compile(const struct bpf_insn *body, int length, int faulting_loads)
{
	struct bpf_prog *program = bpf_prog_alloc(bpf_prog_size(length + 1), 0);
	int error = 0;

	if (!program)
		return NULL;
	program->len = length + 1;
	program->type = BPF_PROG_TYPE_SOCKET_FILTER;
	program->aux->num_exentries = faulting_loads;
	memcpy(program->insnsi, body, length * sizeof(*body));
	program->insnsi[length] = BPF_EXIT_INSN();
	program = bpf_prog_select_runtime(program, &error);
	return error ? NULL : program;
}

/*
 * Passes @pointer in the program's first register, with an arena that starts at zero. An argument
 * is bpf_prog_kallsyms_add(), which lets a fault find the program, and so keeps it for good.
 */
static long run(const struct probe *probe, const struct bpf_insn *body, int length,
		int faulting_loads, void *pointer)
{
	struct bpf_prog *program = probe_compile(body, length, faulting_loads);
	typeof(bpf_prog_kallsyms_add) *keep = (void *)probe->argument;
	u64 result;

	if (!program)
		return -EINVAL;
	if (keep)
		keep(program);
	asm volatile("xor %%r12d, %%r12d\n\t" CALL_NOSPEC
		     : "=a"(result), "+D"(pointer), ASM_CALL_CONSTRAINT
		     : THUNK_TARGET(program->bpf_func)
		     : "rcx", "rdx", "rsi", "r8", "r9", "r10", "r11", "r12", "memory");
	if (!keep)
		bpf_prog_free(program);
	return learnt(probe, result, 8);
}

static long read_bpf_load(const struct probe *probe)
{
	return run(probe, &LOAD(BPF_MEM, BPF_DW, -64), 1, 0, probe->address + 64);
}

static long read_bpf_signed_load(const struct probe *probe)
{
	long size = run(probe, &LOAD(BPF_MEMSX, BPF_W, 0), 1, 0, probe->address);

	return min(size, 4L);
}

static long read_bpf_probe_load(const struct probe *probe)
{
	return run(probe, &LOAD(BPF_PROBE_MEM, BPF_DW, 64), 1, 1, probe->address - 64);
}

static long read_bpf_arena_load(const struct probe *probe)
{
	return run(probe, &LOAD(BPF_PROBE_MEM32, BPF_DW, 0), 1, 1, probe->address);
}

static long read_bpf_atomic(const struct probe *probe)
{
	const struct bpf_insn body[] = {
		BPF_MOV64_IMM(BPF_REG_0, 0),
		BPF_ATOMIC_OP(BPF_DW, BPF_OR | BPF_FETCH, BPF_REG_1, BPF_REG_0, 0),
	};

	return run(probe, body, ARRAY_SIZE(body), 0, probe->address);
}

/* The address stands for the size of the table, which no index this large is below. */
static long read_bpf_tail_call(const struct probe *probe)
{
	const struct bpf_insn body[] = {
		BPF_MOV64_REG(BPF_REG_2, BPF_REG_1),
		BPF_MOV64_IMM(BPF_REG_3, -1),
		BPF_RAW_INSN(BPF_JMP | BPF_TAIL_CALL, 0, 0, 0, 0),
		BPF_MOV64_IMM(BPF_REG_0, 1),
	};
	void *table = probe->address - offsetof(struct bpf_array, map.max_entries);

	return run(probe, body, ARRAY_SIZE(body), 0, table);
}

/* Compiles the argument into a program as an ordinary user would, and learns where that lies. */
static long read_bpf_constant(const struct probe *probe)
{
	struct cred *unprivileged = prepare_creds();
	const struct cred *own;
	struct bpf_prog *program;

	if (!unprivileged)
		return -ENOMEM;
	cap_clear(unprivileged->cap_effective);
	own = override_creds(unprivileged);
	program = probe_compile(&BPF_MOV64_IMM(BPF_REG_0, probe->argument), 1, 0);
	revert_creds(own);
	put_cred(unprivileged);
	return program ? learnt(probe, (unsigned long)program->bpf_func, 8) : -EINVAL;
}

const struct probe_way probe_bpf_ways[] = {
	WAY(bpf_load),	 WAY(bpf_signed_load), WAY(bpf_probe_load), WAY(bpf_arena_load),
	WAY(bpf_atomic), WAY(bpf_tail_call),   WAY(bpf_constant),   {},
};
