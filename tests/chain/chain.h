/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef CHAIN_H
#define CHAIN_H

/* Calls @action through a frame of every kind, and returns whether all arguments arrived. */
bool chain(void (*action)(void));

#endif
