// SPDX-License-Identifier: GPL-2.0-only
#include "options.h"

#include "random.h"

namespace krx {
namespace {

constexpr int top_level = 4;
constexpr int checks_off = -1;
constexpr int most_entropy = 256;
// A later version is added here. None is dropped, since old kernels still build drivers.
constexpr std::string_view contracts[] = { "1" };

struct Rule {
	std::string_view name;
	bool Options::*enabled;
};

constexpr Rule rules[] = {
	{ "copy", &Options::copy },
	{ "origin", &Options::origin },
	{ "known-address", &Options::known_address },
	{ "completed-access", &Options::completed_access },
	{ "bounded-index", &Options::bounded_index },
	{ "hoist", &Options::hoist },
	{ "dead-flags", &Options::dead_flags },
	{ "near-trap", &Options::near_trap },
};

bool parse_level(std::string_view value, int &level)
{
	if (value == "off") {
		level = checks_off;
		return true;
	}
	if (value.size() == 1 && value[0] >= '0' && value[0] <= '0' + top_level) {
		level = value[0] - '0';
		return true;
	}
	error("krx: unknown value %qs for %<checks%>; use 0, 1, 2, 3, 4 or off",
	      std::string(value).c_str());
	return false;
}

bool parse_entropy(std::string_view value, int &bits)
{
	auto [stop, problem] = std::from_chars(value.data(), value.data() + value.size(), bits);
	if (problem == std::errc() && stop == value.data() + value.size() && bits >= 0 &&
	    bits <= most_entropy)
		return true;
	error("krx: unknown value %qs for %<entropy%>; give a number of bits from 0 to %d",
	      std::string(value).c_str(), most_entropy);
	return false;
}

bool parse_scheme(std::string_view value, ReturnScheme &scheme)
{
	if (value != "xor" && value != "decoy" && value != "off") {
		error("krx: unknown value %qs for %<retaddr%>; use xor, decoy or off",
		      std::string(value).c_str());
		return false;
	}
	scheme = value == "xor"	  ? ReturnScheme::encrypted :
		 value == "decoy" ? ReturnScheme::paired :
				    ReturnScheme::plain;
	return true;
}

bool is_known_unit_format(std::string_view version)
{
	if (version == "1")
		return true;
	error("krx: this plugin does not know version %qs of the table of units; "
	      "upgrade krx-gcc-plugin to the one that came with the kernel",
	      std::string(version).c_str());
	return false;
}

bool is_known_contract(std::string_view version)
{
	for (std::string_view known : contracts)
		if (known == version)
			return true;
	error("krx: this plugin does not know version %qs of the contract; "
	      "upgrade krx-gcc-plugin to the one that came with the kernel",
	      std::string(version).c_str());
	return false;
}

bool disable_rule(std::string_view name, Options &options)
{
	std::string known;
	for (const Rule &rule : rules) {
		if (rule.name == name) {
			options.*rule.enabled = false;
			return true;
		}
		known.append(known.empty() ? "" : ", ").append(rule.name);
	}
	error("krx: unknown rule %qs in %<without%>; the rules are %s", std::string(name).c_str(),
	      known.c_str());
	return false;
}

bool disable_rules(std::string_view names, Options &options)
{
	for (;;) {
		size_t comma = names.find(',');
		if (!disable_rule(names.substr(0, comma), options))
			return false;
		if (comma == std::string_view::npos)
			return true;
		names.remove_prefix(comma + 1);
	}
}

} // namespace

std::optional<Options> parse_options(const plugin_name_args &plugin)
{
	Options options;
	int level = top_level;
	// A kernel names its contract after its settings, and a driver's own flags follow.
	std::optional<int> kernel_level;
	std::optional<ReturnScheme> kernel_scheme;
	bool names_scheme = false;
	const char *seed_file = nullptr;
	bool valid = true;

	for (int i = 0; i < plugin.argc; i++) {
		std::string_view key = plugin.argv[i].key;
		std::string_view value = plugin.argv[i].value ? plugin.argv[i].value : "";
		if (key == "checks") {
			valid &= parse_level(value, level);
		} else if (key == "without") {
			valid &= disable_rules(value, options);
		} else if (key == "entropy") {
			valid &= parse_entropy(value, options.entropy);
		} else if (key == "retaddr") {
			valid &= parse_scheme(value, options.returns);
			names_scheme = true;
		} else if (key == "seed-file") {
			seed_file = plugin.argv[i].value ? plugin.argv[i].value : "";
		} else if (key == "units") {
			valid &= is_known_unit_format(value);
			options.units = true;
		} else if (key == "contract") {
			valid &= is_known_contract(value);
			kernel_level = kernel_level.value_or(level);
			// A kernel that names no scheme has none.
			if (!std::exchange(names_scheme, true))
				options.returns = ReturnScheme::plain;
			kernel_scheme = kernel_scheme.value_or(options.returns);
		} else {
			error("krx: unknown argument %qs; the arguments are %<checks%>, "
			      "%<without%>, %<retaddr%>, %<entropy%>, %<seed-file%>, %<units%> and "
			      "%<contract%>",
			      plugin.argv[i].key);
			valid = false;
		}
	}
	if (kernel_level && level != *kernel_level) {
		error("krx: the level differs from the kernel%'s; "
		      "remove %<-fplugin-arg-krx-checks%> from the driver%'s own flags");
		valid = false;
	}
	if (kernel_scheme && options.returns != *kernel_scheme) {
		error("krx: the scheme for return addresses differs from the kernel%'s; "
		      "remove %<-fplugin-arg-krx-retaddr%> from the driver%'s own flags");
		valid = false;
	}
	if (!valid)
		return std::nullopt;

	if (options.entropy || options.returns != ReturnScheme::plain) {
		std::optional<Digest> seed = read_seed(seed_file);
		if (!seed)
			return std::nullopt;
		options.seed = *seed;
	}

	options.checks = level != checks_off;
	options.flags_liveness = level >= 1;
	options.direct_checks = level >= 2;
	options.keep_facts = level >= 3;
	if (level < top_level)
		for (const Rule &rule : rules)
			options.*rule.enabled = false;
	return options;
}

} // namespace krx
