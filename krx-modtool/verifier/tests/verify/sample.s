# SPDX-License-Identifier: GPL-2.0-only
# The body of a function that passes and uses every table: the seed for corruption and fuzzing.

1:	endbr64
	site .ibt_endbr_seal, 1b
1:	call __fentry__
	pointer __mcount_loc, 1b
	push %rbx
	listed check %rdi
2:	mov (%rdi), %rax
	add $8, %rdi
	movzbl %al, %ecx
	add table(,%rcx,8), %rdx
	jne 2b
	lea import(%rdx,%rsi,4), %rax
	check %rax
	alt "nop", "mov import(%rdx,%rsi,4), %ebx; je 3f"
	listed check_percpu %rbx
	incq %gs:(%rbx)
1:	nop5
	jump_entry 1b, 4f
1:	lock incl import(%rip)
	site .smp_locks, 1b
	cmp $_krx_edata, %rsi
	jae 3f
1:	mov (%rsi), %eax
	extable 1b, 3f
1:	call __x86_indirect_thunk_rax
	site .retpoline_sites, 1b
1:	call __SCT__g
	static_call_site 1b
1:	call g
	site .call_sites, 1b
3:	pop %rbx
1:	jmp __x86_return_thunk
	site .return_sites, 1b
	pointer .rodata, f

	.pushsection .text.unlikely, "ax"
4:	ud2
	bug_entry 4b
	jmp 3b
	.popsection

	.pushsection .modinfo, "a"
	.asciz "name=sample"
	.popsection
