// SPDX-License-Identifier: GPL-2.0-only
//! Proves from machine code that a kernel module cannot read code.
