// SPDX-License-Identifier: GPL-2.0-only
#include "compiler_build.h"

#include "plugin-version.h"

namespace krx {
namespace {

// Installing a relocatable GCC, such as conda's, rewrites these in its headers and not in cc1.
std::string without_paths(std::string arguments)
{
	for (size_t at; (at = arguments.find("=/")) != std::string::npos;)
		arguments.erase(at, arguments.find(' ', at) - at);
	return arguments;
}

} // namespace

bool accept_compiler(plugin_gcc_version running)
{
	plugin_gcc_version expected = gcc_version;
	const std::string running_arguments = without_paths(running.configuration_arguments);
	const std::string expected_arguments = without_paths(expected.configuration_arguments);

	running.configuration_arguments = running_arguments.c_str();
	expected.configuration_arguments = expected_arguments.c_str();
	if (plugin_default_version_check(&running, &expected))
		return true;
	error("krx: the plugin was built for another GCC (%s, %s); "
	      "run %<update-krx-plugin%> as root, or rebuild it with %<CC%> set to this one",
	      expected.basever, expected.datestamp);
	return false;
}

} // namespace krx
