/* SPDX-License-Identifier: GPL-2.0-only */

char blob_first(const char *text);
