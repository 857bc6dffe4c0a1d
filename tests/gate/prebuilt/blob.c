// SPDX-License-Identifier: GPL-2.0-only

#include "blob.h"

char blob_first(const char *text)
{
	return *text;
}
