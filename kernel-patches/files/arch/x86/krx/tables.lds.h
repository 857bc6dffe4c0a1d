/* SPDX-License-Identifier: GPL-2.0-only */
/* The kernel's tables of code addresses. vmlinux.lds.S puts them behind the text. */

	. = ALIGN(PMD_SIZE);
	.krx.tables : AT(ADDR(.krx.tables) - LOAD_OFFSET) {
		__start_krx_tables = .;
		*(.krx.kallsyms)
		JUMP_TABLE_DATA
		STATIC_CALL_DATA
#ifdef CONFIG_FTRACE_MCOUNT_RECORD
		/* A copy, because sorttable looks for the original in .init.data. */
		. = ALIGN(8);
		krx_mcount_loc = .;
		. += __stop_mcount_loc - __start_mcount_loc;
#endif
	}

	. = ALIGN(4);
	.smp_locks : AT(ADDR(.smp_locks) - LOAD_OFFSET) {
		__smp_locks = .;
		*(.smp_locks)
		__smp_locks_end = .;
	}

	KSYMTAB_SECTIONS
	EXCEPTION_TABLE(16)
	BUG_TABLE
	ORC_UNWIND_TABLE

	. = ALIGN(PMD_SIZE);
	__stop_krx_tables = .;
