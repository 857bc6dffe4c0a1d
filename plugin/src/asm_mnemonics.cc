// SPDX-License-Identifier: GPL-2.0-only
#include "asm_mnemonics.h"

namespace krx {
namespace {

struct Group {
	Mnemonic kind;
	std::string_view names;
};

// An instruction belongs here only if it cannot call, switch stacks or fault on purpose. GCC
// knows from the constraints which registers it writes implicitly.
constexpr Group groups[] = {
	{ Mnemonic::prefix, "lock rep repe repz repne repnz cs ds notrack data16 rex64" },
	{ Mnemonic::reads,
	  "cmp test push pushf popf mul div idiv cli sti stac clac cld clc stc "
	  "pause lfence mfence sfence rdtsc rdtscp rdpmc rdmsr wrmsr rdpkru wrpkru "
	  "cpuid stos verw cltq cltd cqto" },
	{ Mnemonic::updates, "add adc sub sbb and or xor not neg inc dec imul shl sal shr sar rol "
			     "ror rcl rcr shld shrd bsf bsr tzcnt lzcnt popcnt bswap crc32 cmpxchg "
			     "cmpxchg8b cmpxchg16b rdrand rdseed rdpid lsl" },
	{ Mnemonic::exchanges, "xchg xadd" },
	{ Mnemonic::stores,
	  "mov movabs movzb movzw movsb movsw movsl movzx movsx movnti movdiri pop "
	  "movd movdqa movdqu movaps movups movapd movupd movss movsd movntdq "
	  "movntdqa movntps vmovdqa vmovdqu vmovdqa64 vmovdqu8 vmovdqu64 vmovaps "
	  "vmovups vmovntdq sgdt sidt sldt str stmxcsr fnstsw fnstcw fnsave "
	  "fxsave fxsave64 wrussd wrussq wrssq vmptrst" },
	{ Mnemonic::addresses, "lea nop prefetch prefetchw prefetchnta prefetcht0 prefetcht1 "
			       "prefetcht2 clflush clflushopt clwb cldemote invlpg" },
	{ Mnemonic::tests_bit, "bt bts btr btc" },
	{ Mnemonic::jumps, "jmp" },
	{ Mnemonic::traps, "ud1 ud2" },
};

constexpr std::string_view conditions =
	"a ae b be c e g ge l le na nae nb nbe nc ne ng nge nl nle no np ns nz o p pe po s z";

template <typename Visit>
void for_each_word(std::string_view words, Visit visit)
{
	while (!words.empty()) {
		size_t length = std::min(words.find(' '), words.size());
		visit(std::string(words.substr(0, length)));
		words.remove_prefix(std::min(length + 1, words.size()));
	}
}

using Table = std::map<std::string, Mnemonic, std::less<>>;

Table build_table()
{
	Table table;
	for (const Group &group : groups)
		for_each_word(group.names,
			      [&](const std::string &name) { table[name] = group.kind; });
	for_each_word(conditions, [&](const std::string &condition) {
		table["j" + condition] = Mnemonic::jumps;
		table["set" + condition] = Mnemonic::stores;
		table["cmov" + condition] = Mnemonic::updates;
	});
	return table;
}

} // namespace

Mnemonic classify_mnemonic(std::string_view name)
{
	static const Table table = build_table();

	auto entry = table.find(name);
	if (entry == table.end() && !name.empty() && strchr("bwlq", name.back()))
		entry = table.find(name.substr(0, name.size() - 1));
	return entry == table.end() ? Mnemonic::unknown : entry->second;
}

} // namespace krx
