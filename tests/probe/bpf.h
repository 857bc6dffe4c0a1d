/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KRX_PROBE_BPF_H
#define KRX_PROBE_BPF_H

#include <linux/bpf.h>
#include <linux/filter.h>

/* Has the JIT compile @body and an exit, unverified. Returns NULL if that fails. */
struct bpf_prog *probe_compile(const struct bpf_insn *body, int length, int faulting_loads);

#endif
