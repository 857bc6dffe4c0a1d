/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the text within which functions are shuffled. The kernel tells
 * by an address whether it is scheduler or lock code, so those stay apart.
 */

/*
 * The lead keeps symbols such as __sched_text_start out of the first unit. The
 * room at the end is for alignment, and for a random offset.
 */
#define KRX_RANGE(name, sections)					\
		. = ALIGN(16) + 16;					\
		__krx_range_start_##name = .;				\
		sections						\
		__krx_range_used_##name = .;				\
		. += 4096 + (__krx_range_used_##name -			\
			     __krx_range_start_##name) / 32;		\
		. = ALIGN(16);						\
		__krx_range_end_##name = .;

#define KRX_BOUNDED_RANGE(name, section)				\
		ALIGN_FUNCTION();					\
		__##name##_text_start = .;				\
		KRX_RANGE(name, *(section))				\
		__##name##_text_end = .;

/* A row of .krx.units takes 12 bytes, and can need a stub of 16. */
#undef TEXT_TEXT
#define TEXT_TEXT							\
		KRX_RANGE(main, *(.text.hot .text.hot.*)		\
				*(TEXT_MAIN .text.fixup)		\
				*(.text.unlikely .text.unlikely.*)	\
				*(.text.unknown .text.unknown.*)	\
				*(.ref.text))				\
		__krx_stubs = .;					\
		. += SIZEOF(.krx.units) / 12 * 16;			\
		__krx_stubs_end = .;					\
		NOINSTR_TEXT

#undef SCHED_TEXT
#define SCHED_TEXT		KRX_BOUNDED_RANGE(sched, .sched.text)
#undef LOCK_TEXT
#define LOCK_TEXT		KRX_BOUNDED_RANGE(lock, .spinlock.text)
#undef STATIC_CALL_TEXT
#define STATIC_CALL_TEXT	KRX_BOUNDED_RANGE(static_call, .static_call.text)
