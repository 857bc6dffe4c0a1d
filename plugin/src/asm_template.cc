// SPDX-License-Identifier: GPL-2.0-only
#include "asm_template.h"

#include "asm_mnemonics.h"

namespace krx {
namespace {

using Text = std::string_view;
constexpr size_t npos = Text::npos;

// Stands for a reference to an operand, in front of its modifier (or a space) and its number.
constexpr char operand_mark = '\1';

// Tables that name code without making it an entry point.
constexpr Text harmless_tables[] = {
	"__bug_table", "__jump_table",	     ".altinstructions", ".smp_locks",
	".discard",    ".static_call_sites", "runtime_ptr_",	 "runtime_shift_",
};

// Directives that emit nothing but padding.
constexpr Text harmless_directives[] = {
	".skip", ".balign", ".p2align", ".align", ".if", ".else", ".endif", ".set", ".equ",
};

// Instructions that the kernel spells as bytes.
constexpr std::pair<Text, Text> byte_spellings[] = {
	{ "0x0f,0x0b", "ud2" },
	{ "0x0f,0xb9,0xc0", "ud1" },
	{ "0x0f,0x01,0xca", "clac" },
	{ "0x0f,0x01,0xcb", "stac" },
	{ "0x0f,0x1f,0x44,0x00,0x00", "nop" },
	{ "0x3e", "ds" },
	{ "0x66", "data16" },
};

constexpr Text register_names[reg_count] = { "ax", "dx", "cx", "bx", "si", "di", "bp", "sp",
					     "8",  "9",	 "10", "11", "12", "13", "14", "15" };

bool starts_with(Text text, Text prefix)
{
	return text.substr(0, prefix.size()) == prefix;
}

bool contains(Text text, Text part)
{
	return text.find(part) != npos;
}

Text trim(Text text)
{
	while (!text.empty() && ISSPACE(text.front()))
		text.remove_prefix(1);
	while (!text.empty() && ISSPACE(text.back()))
		text.remove_suffix(1);
	return text;
}

Text take_word(Text &text)
{
	size_t length = 0;
	while (length < text.size() && (ISIDNUM(text[length]) || text[length] == '.'))
		length++;
	Text word = text.substr(0, length);
	text = trim(text.substr(length));
	return word;
}

// Splits at the first comma outside parentheses.
Text take_argument(Text &text)
{
	size_t length = 0;
	for (int depth = 0; length < text.size() && (depth || text[length] != ','); length++)
		depth += (text[length] == '(') - (text[length] == ')');
	Text argument = trim(text.substr(0, length));
	text.remove_prefix(std::min(length + 1, text.size()));
	return argument;
}

// Appends what follows a %, and returns where that ends.
const char *expand_escape(const char *p, std::string &out)
{
	char modifier = ISALPHA(*p) ? *p++ : ' ';
	if (!ISDIGIT(*p)) {
		if (*p)
			out += *p == '=' ? '0' : *p;
		return *p ? p + 1 : p;
	}
	int number = 0;
	while (ISDIGIT(*p))
		number = std::min(number * 10 + *p++ - '0', MAX_RECOG_OPERANDS);
	// %z prints a size suffix, not the operand.
	if (modifier != 'z')
		out.append({ operand_mark, modifier, static_cast<char>('A' + number) });
	return p;
}

// The text as the assembler will get it, but in lower case, with marks for the operands, without
// comments and with a line for each statement.
std::string normalize(const char *p, bool is_basic)
{
	std::string out;
	while (*p) {
		char c = *p++;
		if (c == '#') {
			p += strcspn(p, "\n");
		} else if (c == '/' && *p == '*') {
			const char *end = strstr(p + 1, "*/");
			p = end ? end + 2 : p + strlen(p);
		} else if (c == '"') {
			size_t length = strcspn(p, "\"\n");
			out.append(p, length);
			p += length + (p[length] == '"');
		} else if (!is_basic && c == '%') {
			p = expand_escape(p, out);
		} else if (!is_basic && c == '|' && strchr(p, '}')) {
			p = strchr(p, '}'); // the Intel half of {att|intel}
		} else if (is_basic || (c != '{' && c != '}')) {
			out += c == ';' ? '\n' : static_cast<char>(TOLOWER(c));
		}
	}
	return out;
}

// The operand that an argument consists of, or -1.
int sole_operand(Text argument)
{
	size_t mark = argument.find(operand_mark);
	return mark == npos || contains(argument, "(") ? -1 : argument[mark + 2] - 'A';
}

RegSet named_register(Text argument)
{
	if (!starts_with(argument, "%") || contains(argument, ":"))
		return 0;
	Text name = argument.substr(1);
	if (starts_with(name, "r") || starts_with(name, "e"))
		name.remove_prefix(1);
	for (Reg reg = 0; reg < reg_count; reg++) {
		Text known = register_names[reg];
		bool is_byte = reg <= BX_REG && name.size() == 2 && name[0] == known[0] &&
			       (name[1] == 'l' || name[1] == 'h');
		if (is_byte || starts_with(name, known))
			return bit(reg);
	}
	return 0;
}

bool is_small_mask(Text argument)
{
	if (argument.size() < 2 || argument[0] != '$' || !ISDIGIT(argument[1]))
		return false;
	const std::string digits(argument.substr(1));
	char *end = nullptr;
	return strtoull(digits.c_str(), &end, 0) <= max_drift && !*end;
}

class Parser {
public:
	AsmTemplate result;
	bool has_jumps = false;

	void statement(Text text)
	{
		for (text = trim(text); !text.empty();) {
			Text word = take_word(text);
			if (starts_with(text, ":")) {
				text = trim(text.substr(1));
				// The lock prefix has a label too, but nothing jumps to it.
				if (has_jumps)
					masked = {};
			} else if (starts_with(word, ".")) {
				return directive(word, text);
			} else if (section == Section::table) {
				return;
			} else if (Mnemonic kind = classify_mnemonic(word);
				   kind != Mnemonic::prefix) {
				return instruction(word, kind, text);
			} else {
				result.is_empty = false;
			}
		}
	}

private:
	enum class Section : uint8_t {
		own,
		other_code,
		table,
	};

	Section section = Section::own;
	Section previous = Section::own;
	std::vector<Section> pushed;
	// The register that the last instruction masked with a constant.
	Text masked;

	void enter_section(Text arguments)
	{
		Text name = take_argument(arguments);
		bool is_code = contains(take_argument(arguments), "x") || contains(name, ".text");
		previous = section;
		section = is_code ? Section::other_code : Section::table;

		auto names = [name](Text table) { return starts_with(name, table); };
		if (names("__ex_table"))
			result.has_exception_entry = true;
		if (!names(".altinstr_") &&
		    std::none_of(std::begin(harmless_tables), std::end(harmless_tables), names))
			result.opaque = true;
	}

	void directive(Text name, Text arguments)
	{
		if (name == ".pushsection") {
			pushed.push_back(section);
			enter_section(arguments);
		} else if (name == ".section") {
			enter_section(arguments);
		} else if (name == ".popsection" && !pushed.empty()) {
			section = pushed.back();
			pushed.pop_back();
		} else if (name == ".previous") {
			std::swap(section, previous);
		} else if (name == ".text") {
			enter_section(name);
		} else if (section != Section::table &&
			   !std::count(std::begin(harmless_directives),
				       std::end(harmless_directives), name)) {
			raw_bytes(name, arguments);
		}
	}

	void raw_bytes(Text name, Text arguments)
	{
		std::string bytes(arguments);
		bytes.erase(std::remove(bytes.begin(), bytes.end(), ' '), bytes.end());
		for (const auto &[spelling, mnemonic] : byte_spellings)
			if (name == ".byte" && bytes == spelling)
				return statement(mnemonic);
		instruction(name, Mnemonic::unknown, arguments);
	}

	void instruction(Text name, Mnemonic kind, Text arguments)
	{
		result.is_empty = false;
		result.inline_instructions += section == Section::own;
		result.has_call |= name == "call" || name == "callq";
		result.may_trap |= kind == Mnemonic::traps;
		if (kind == Mnemonic::unknown || leaves_known_flow(kind, arguments))
			result.opaque = true;

		Text first, last;
		for (Text rest = arguments; !trim(rest).empty();) {
			last = take_argument(rest);
			first = first.empty() ? last : first;
			bool is_last = trim(rest).empty();
			if (kind != Mnemonic::addresses && !(kind == Mnemonic::stores && is_last))
				note_read(last);
			if (kind == Mnemonic::exchanges || (is_last && kind != Mnemonic::reads))
				note_write(last);
		}

		if (kind == Mnemonic::tests_bit && !starts_with(first, "$") && !is_masked(first) &&
		    sole_operand(last) >= 0)
			result.unbounded_bit_tests.push_back(
				{ sole_operand(first), sole_operand(last) });
		masked = starts_with(name, "and") && is_small_mask(first) ? last : Text();
	}

	bool is_masked(Text argument) const
	{
		int operand = sole_operand(argument);
		if (operand >= 0)
			return operand == sole_operand(masked);
		return named_register(argument) & named_register(masked);
	}

	// Whether an instruction jumps somewhere unknown, or takes an address that may be code.
	static bool leaves_known_flow(Mnemonic kind, Text arguments)
	{
		const char label_mark[] = { operand_mark, 'l', 0 };
		bool names_label = contains(arguments, label_mark);
		if (kind != Mnemonic::jumps)
			return names_label || names_local_label(arguments) ||
			       (kind == Mnemonic::addresses && contains(arguments, "%rip"));
		return !names_label && !names_local_label(arguments);
	}

	// Finds the likes of 1f and 2b.
	static bool names_local_label(Text text)
	{
		while (!text.empty()) {
			if (text[0] == operand_mark) {
				text.remove_prefix(3);
				continue;
			}
			Text word = take_word(text);
			if (word.empty())
				text.remove_prefix(std::min<size_t>(1, text.size()));
			else if (word.size() > 1 && (word.back() == 'f' || word.back() == 'b') &&
				 word.find_first_not_of("0123456789") == word.size() - 1)
				return true;
		}
		return false;
	}

	void note_read(Text argument)
	{
		OperandSet &set = contains(argument, "%gs:") ? result.read_gs :
				  contains(argument, "%fs:") ? result.read_fs :
							       result.read;
		for (size_t mark = argument.find(operand_mark); mark != npos;
		     mark = argument.find(operand_mark, mark + 3))
			set |= 1U << (argument[mark + 2] - 'A');
	}

	void note_write(Text argument)
	{
		if (int operand = sole_operand(argument); operand >= 0)
			result.written |= 1U << operand;
		result.written_regs |= named_register(argument);
	}
};

} // namespace

AsmTemplate parse_asm_template(const char *text, bool is_basic)
{
	Parser parser;
	const std::string statements = normalize(text, is_basic);
	for (size_t j = statements.find('j'); j != npos; j = statements.find('j', j + 1))
		parser.has_jumps |= j == 0 || !ISIDNUM(statements[j - 1]);
	for (Text rest = statements; !rest.empty();) {
		size_t length = std::min(rest.find('\n'), rest.size());
		parser.statement(rest.substr(0, length));
		rest.remove_prefix(std::min(length + 1, rest.size()));
	}
	parser.result.self_checked = strstr(text, "# krx:self-checked");
	parser.result.trap_on_code = strstr(text, "# krx:trap");
	return std::move(parser.result);
}

} // namespace krx
