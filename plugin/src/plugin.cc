// SPDX-License-Identifier: GPL-2.0-only
// The entry point: reads the arguments, refuses what cannot be checked, registers the passes.
#include "block_order.h"
#include "compiler_build.h"
#include "options.h"
#include "phantoms.h"
#include "range_checks.h"
#include "return_frame.h"
#include "return_hiding.h"
#include "units.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int plugin_is_GPL_compatible;

namespace {

void refuse_unsupported_flags(void *, void *)
{
	if (!TARGET_LP64)
		error("krx: only x86-64 code can be checked; compile with %<-m64%>");
	else if (flag_pic)
		error("krx: position-independent code cannot name the limit; "
		      "compile with %<-fno-pic -fno-pie%>");
	else if (ix86_cmodel != CM_SMALL && ix86_cmodel != CM_KERNEL)
		error("krx: the limit must fit a 32-bit immediate; "
		      "compile with %<-mcmodel=small%> or %<-mcmodel=kernel%>");

	if (flag_generate_lto || in_lto_p)
		error("krx: link-time optimization emits code where the plugin may be absent; "
		      "compile with %<-fno-lto%>");
	if (ix86_asm_dialect != ASM_ATT)
		error("krx: inline assembly is read as AT&T syntax; compile with %<-masm=att%>");
}

} // namespace

EXPORTED int plugin_init(plugin_name_args *plugin, plugin_gcc_version *version)
{
	if (!krx::accept_compiler(*version))
		return 1;

	std::optional<krx::Options> options = krx::parse_options(*plugin);
	if (!options)
		return 1;
	if (options->units)
		krx::register_units(plugin->base_name);
	if (options->entropy) {
		krx::register_block_order(plugin->base_name, *options);
		krx::register_phantoms(plugin->base_name, *options);
	}
	const bool hides_returns = options->returns != krx::ReturnScheme::plain;
	if (!options->checks && !hides_returns)
		return 0;

	// A check may push, and a wipe stores below %rsp. Both would overwrite a red zone.
	target_flags |= MASK_NO_RED_ZONE;

	register_callback(plugin->base_name, PLUGIN_START_UNIT, refuse_unsupported_flags, nullptr);
	if (options->checks)
		krx::register_range_checks(plugin->base_name, *options);
	if (hides_returns) {
		krx::register_return_frame(plugin->base_name, *options);
		krx::register_return_hiding(plugin->base_name, *options);
	}
	return 0;
}
