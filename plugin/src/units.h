// SPDX-License-Identifier: GPL-2.0-only
// Makes each function a unit that the kernel can move, and lists the units in .krx.units.
#pragma once

namespace krx {

void register_units(const char *plugin_name);

} // namespace krx
