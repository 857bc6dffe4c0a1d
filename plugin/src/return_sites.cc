// SPDX-License-Identifier: GPL-2.0-only
#include "return_sites.h"

#include "random.h"

#include "stringpool.h"
#include "attribs.h"
#include "cgraph.h"

namespace krx {
namespace {

constexpr int format_version = 1;
// Negative, like every key, and too far from zero for an immediate of one byte.
constexpr uint32_t first_number = 0x80000000;
constexpr uint32_t number_count = 0x7fffff00;

// Tells most files of one name apart, whose static functions may share their names too.
std::string file_fingerprint()
{
	static const int symbols = symtab->order;
	return std::to_string(symbols);
}

} // namespace

ReturnSites::ReturnSites(const Options &options)
	: number(first_number +
		 Random(options.seed, "return" + file_fingerprint()).below(number_count))
{
}

std::string ReturnSites::instruction(Site site) const
{
	const std::string key = std::to_string(int32_t(number));
	const bool decoy_is_upper = number & 1;
	const std::string decoy = decoy_is_upper ? "8(%rsp)" : "0(%rsp)";
	const std::string real = decoy_is_upper ? "0(%rsp)" : "8(%rsp)";

	switch (site) {
	case Site::hide:
	case Site::reveal:
		return "xorq\t$" + key + ", (%rsp)";
	case Site::read_hidden:
		return "xorq\t$" + key + ", %0";
	case Site::store_decoy:
		return "{disp8} movq\t%r11, " + decoy;
	case Site::drop_decoy:
		return "{disp8} xorq\t%r11, " + decoy;
	case Site::load_real:
		return "{disp8} movq\t" + real + ", %r11";
	case Site::read_paired:
		return decoy_is_upper ? "andq\t$0, %0" : "andq\t$-1, %0";
	}
	gcc_unreachable();
}

// Numbered labels, since the compiler may copy a template.
std::string ReturnSites::text(Site site) const
{
	return "7701:\t" + instruction(site) +
	       "\n7702:\t.pushsection\t.krx.returns,\"a\"\n\t.balign\t4\n\t.long\t7701b - ., " +
	       std::to_string(number) + "\n\t.byte\t" + std::to_string(int(site)) +
	       ", 7702b - 7701b, 0, " + std::to_string(format_version) + "\n\t.popsection";
}

bool hides_return_address()
{
	return !lookup_attribute("naked", DECL_ATTRIBUTES(cfun->decl));
}

} // namespace krx
