# SPDX-License-Identifier: GPL-2.0-only
# The contract's checks and the kernel's tables, for the snippets.

.macro check reg
	cmp $_krx_edata, \reg
	jae trap
.endm

.macro check_percpu reg
	cmp _krx_percpu_limit(%rip), \reg
	jae trap
.endm

.macro check_row at
	site .krx.checks, \at
.endm

# Whatever follows, with a row of its own.
.macro listed statement:vararg
.Llisted\@:
	\statement
	check_row .Llisted\@
.endm

.macro alt_entry site, replacement, site_length, length, flags=0
	.pushsection .altinstructions, "a"
	.long \site - ., \replacement - .
	.word 117, \flags
	.byte \site_length, \length
	.popsection
.endm

.macro alt old, new, flags=0
.Lold\@:
	\old
.Lpad\@:
	.skip -(((.Lnew_end\@ - .Lnew\@) - (.Lpad\@ - .Lold\@)) > 0) * ((.Lnew_end\@ - .Lnew\@) - (.Lpad\@ - .Lold\@)), 0x90
.Lold_end\@:
	alt_entry .Lold\@, .Lnew\@, .Lold_end\@-.Lold\@, .Lnew_end\@-.Lnew\@, \flags
	.pushsection .altinstr_replacement, "ax"
.Lnew\@:
	\new
.Lnew_end\@:
	.popsection
.endm

.macro extable from, to, data=1
	.pushsection __ex_table, "a"
	.long \from - ., \to - ., \data
	.popsection
.endm

.macro jump_entry from, to
	.pushsection __jump_table, "aw"
	.long \from - ., \to - .
	.quad key - .
	.popsection
.endm

.macro bug_entry at
	.pushsection __bug_table, "aw"
	.long \at - ., file - .
	.word 1, 1
	.popsection
.endm

.macro site table, at
	.pushsection \table, "a"
	.long \at - .
	.popsection
.endm

.macro static_call_site at
	.pushsection .static_call_sites, "aw"
	.long \at - ., key - .
	.popsection
.endm

.macro pointer section, to
	.pushsection \section, "a"
	.quad \to
	.popsection
.endm

.macro nop5
	.byte 0x0f, 0x1f, 0x44, 0, 0
.endm

.macro unit_row start, size, entry=0xffff, alignment=0, version=1
	.pushsection .krx.units, "a"
	.long \start - ., \size
	.short \entry
	.byte \alignment, \version
	.popsection
.endm

.macro unit start, end, entry=0xffff
	unit_row \start, \end-\start, \entry
.endm

# A branch with a relocation, as between two sections.
.macro far opcode, to
	.byte \opcode
	.reloc ., R_X86_64_PC32, \to - 4
	.long 0
.endm

.macro phantom traps=1
	nop
	.fill \traps, 1, 0xcc
.endm

# The steps of docs/returns.md. With an even number the decoy is the lower word.
.set EVEN, 0x80001234
.set ODD, 0x80005679

.macro return_row at, kind, length, number=EVEN, spare=0, version=1
	.pushsection .krx.returns, "a"
	.long \at - ., \number
	.byte \kind, \length, \spare, \version
	.popsection
.endm

.macro return_site kind, number, instruction:vararg
.Lsite\@:
	\instruction
.Lsite_end\@:
	return_row .Lsite\@, \kind, .Lsite_end\@-.Lsite\@, \number
.endm

.macro encrypt number=EVEN, kind=1
	return_site \kind, \number, xorq $\number-(1<<32), (%rsp)
.endm

.macro decrypt number=EVEN
	encrypt \number, 2
.endm

.macro wipe
	mov %rsp, -8(%rsp)
.endm

# An instruction between %r11 and a word of the pair, with a displacement even if that is 0.
.macro pair_site kind, number, opcode, word
	return_site \kind, \number, .byte 0x4c, \opcode, 0x5c, 0x24, 8*((\word)&1)
.endm

.macro pair number=EVEN
	pushq (%rsp)
	pair_site 4, \number, 0x89, \number
.endm

.macro unpair number=EVEN, between
	pair_site 6, \number, 0x8b, \number+1
	mov %r11, 8(%rsp)
	\between
	pop %r11
.endm

.macro hand_on number=EVEN, between
	mov (%rsp), %r11
	\between
	xor 8(%rsp), %r11
	pair_site 5, \number, 0x31, \number
	xor (%rsp), %r11
	add $8, %rsp
.endm

.macro tripwire back=8
	movabs $0xcccccccccccccccc, %r11
	lea -\back(%rip), %r11
.endm
