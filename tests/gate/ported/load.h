/* SPDX-License-Identifier: GPL-2.0-only */

unsigned long load_word(unsigned long address);
