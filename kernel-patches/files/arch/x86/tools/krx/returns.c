// SPDX-License-Identifier: GPL-2.0-only
/* Lists the sites that get a function's secret. */

#include "mkplan.h"

struct krx_return_site *find_return_sites(void)
{
	const Elf64_Shdr *section = find_section(KRX_RETURNS_SECTION);
	struct krx_return_site *sites;

	plan.site_count = section->sh_size / sizeof(*sites);
	sites = allocate(plan.site_count, sizeof(*sites));
	memcpy(sites, vmlinux.file + section->sh_offset, plan.site_count * sizeof(*sites));

	for (u32 i = 0; i < plan.site_count; i++) {
		sites[i].start += section->sh_addr + i * sizeof(*sites) - vmlinux.text;
		if (!krx_site_is_known(&sites[i]) ||
		    krx_site_is_for_decoys(&sites[i]) != krx_site_is_for_decoys(sites))
			errx(1, "the site at _text+%#x is of another version or scheme: rebuild its file",
			     sites[i].start);
	}
	return sites;
}
