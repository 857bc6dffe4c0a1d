// SPDX-License-Identifier: GPL-2.0-only
/*
 * BPF programs and trampolines whose callee returns with another frame pointer. For a trampoline
 * the argument is arch_prepare_bpf_trampoline().
 */
#include <linux/sched.h>

#include "bpf.h"
#include "spare_stack.h"

static void *forged_frame;
static void **true_frame;
static void *true_return;
static u64 loaded;

static __always_inline void note_frame(void)
{
	asm volatile("mov %%rbp, %0" : "=m"(true_frame));
}

static void forge_frame(void)
{
	note_frame();
	set_frame_pointer(forged_frame);
}

/* Takes what the caller has loaded from the forged frame, and lets it finish on its own. */
static void mend_frame(u64 word)
{
	loaded = word;
	set_frame_pointer(true_frame);
}

static long read_bpf_frame(const struct probe *probe)
{
	const struct bpf_insn body[] = {
		BPF_EMIT_CALL(forge_frame),
		BPF_LDX_MEM(BPF_DW, BPF_REG_1, BPF_REG_FP, -8),
		BPF_EMIT_CALL(mend_frame),
	};
	struct bpf_prog *program = probe_compile(body, ARRAY_SIZE(body), 0);

	if (!program)
		return -EINVAL;
	forged_frame = probe->address + 8;
	loaded = 0;
	probe_call((unsigned long)program->bpf_func, NULL, NULL);
	bpf_prog_free(program);
	return learnt(probe, loaded, 8);
}

/* Runs a trampoline that calls @program, if there is one, and @function. Learns its last %rbp. */
static long run_trampoline(const struct probe *probe, void *program, void *function, u32 flags)
{
	static const struct btf_func_model model = { .ret_size = 8,
						     .nr_args = 1,
						     .arg_size = { 8 } };
	static struct bpf_tramp_links links[BPF_TRAMP_MAX];
	static struct bpf_tramp_link link;
	static struct bpf_tramp_image owner;
	static struct bpf_insn filler[200];
	typeof(arch_prepare_bpf_trampoline) *prepare = (void *)probe->argument;
	struct bpf_prog *room;
	void *trampoline;

	/* A long program, for the trampoline to overwrite. */
	for (int i = 0; i < ARRAY_SIZE(filler); i++)
		filler[i] = BPF_MOV64_IMM(BPF_REG_0, 1);
	room = probe_compile(filler, ARRAY_SIZE(filler), 0);
	link.link.prog = bpf_prog_alloc(bpf_prog_size(1), 0);
	if (!room || !link.link.prog || percpu_ref_init(&owner.pcref, NULL, 0, GFP_KERNEL))
		return -ENOMEM;
	link.link.prog->jited = true;
	link.link.prog->bpf_func = program;
	links[BPF_TRAMP_FENTRY].links[0] = &link;
	links[BPF_TRAMP_FENTRY].nr_links = !!program;
	trampoline = room->bpf_func;
	if (prepare(&owner, trampoline, trampoline + room->jited_len, &model,
		    BPF_TRAMP_F_CALL_ORIG | flags, links, function) < 0)
		return -EINVAL;
	return learnt(probe, probe_call((unsigned long)trampoline, NULL, NULL), 8);
}

/* After a program the trampoline loads the function's argument, from two words below its frame. */
static long read_bpf_trampoline_program(const struct probe *probe)
{
	struct bpf_run_ctx *context = current->bpf_ctx;
	long size;

	forged_frame = probe->address + 16;
	loaded = 0;
	size = run_trampoline(probe, forge_frame, mend_frame, 0);
	/* This too has been restored from the forged frame. */
	current->bpf_ctx = context;
	return learnt(probe, loaded, size);
}

/* After the function it stores the result in its frame, before it loads anything. */
static long read_bpf_trampoline_function(const struct probe *probe)
{
	forged_frame = probe->address;
	return run_trampoline(probe, NULL, forge_frame, 0);
}

static void mend_return_and_forge_frame(void)
{
	true_frame[1] = true_return;
	set_frame_pointer(forged_frame);
}

static void divert_return(void)
{
	note_frame();
	true_return = true_frame[1];
	true_frame[1] = mend_return_and_forge_frame;
}

/* The same, in a trampoline that takes its return address for the function. */
static long read_bpf_trampoline_caller(const struct probe *probe)
{
	forged_frame = probe->address;
	return run_trampoline(probe, divert_return, NULL, BPF_TRAMP_F_ORIG_STACK);
}

const struct probe_way probe_bpf_frame_ways[] = {
	WAY(bpf_frame),
	WAY(bpf_trampoline_program),
	WAY(bpf_trampoline_function),
	WAY(bpf_trampoline_caller),
	{},
};
