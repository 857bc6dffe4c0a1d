// SPDX-License-Identifier: GPL-2.0-only
#include "instruction.h"

#include "asm_template.h"
#include "value.h"

#include "function-abi.h"
#include "insn-attr.h"

namespace krx {
namespace {

// The largest constant step over which %rsp stays proven.
constexpr int64_t max_stack_step = 1 << 20;

bool is_stack_push_or_pop(const_rtx address)
{
	return GET_RTX_CLASS(GET_CODE(address)) == RTX_AUTOINC;
}

// Strips the extension from an address that takes the 32-bit prefix.
rtx narrow_address(rtx address)
{
	if (GET_CODE(address) == ZERO_EXTEND)
		return XEXP(address, 0);
	if (GET_CODE(address) == AND && XEXP(address, 1) == GEN_INT(0xffffffff))
		return XEXP(address, 0);
	return nullptr;
}

class Describer {
public:
	Instruction result;

	explicit Describer(rtx_insn *insn) : insn(insn)
	{
		result.insn = insn;
		rtx pattern = PATTERN(insn);
		rtx first = GET_CODE(pattern) == PARALLEL ? XVECEXP(pattern, 0, 0) : pattern;

		note_registers(pattern);
		result.writes |= result.defines;
		if (GET_CODE(first) == ASM_INPUT)
			describe_asm(XSTR(first, 0), nullptr, 0);
		else if (int count = asm_noperands(pattern); count >= 0)
			describe_extended_asm(count);
		else if (GET_CODE(pattern) == USE || GET_CODE(pattern) == CLOBBER)
			result.writes = 0;
		else
			describe_machine_instruction(pattern);
		// A `mov` that restores a register is not marked as frame-related.
		result.changes_frame |= RTX_FRAME_RELATED_P(insn) ||
					(last_memory && prologue_epilogue_contains(insn));
	}

private:
	rtx_insn *insn;
	int memory_operands = 0;
	rtx last_memory = nullptr;
	bool is_plain = true;

	void refuse(const char *problem) const
	{
		location_t where = INSN_HAS_LOCATION(insn) ? INSN_LOCATION(insn) :
							     DECL_SOURCE_LOCATION(cfun->decl);
		const char *name = INSN_CODE(insn) >= 0 ? get_insn_name(INSN_CODE(insn)) : "asm";
		error_at(where, "krx: cannot check %qs in function %qs: %s", name,
			 function_name(cfun), problem);
	}

	void note_uses(const_rtx x)
	{
		subrtx_iterator::array_type stack;
		FOR_EACH_SUBRTX(part, stack, x, NONCONST)
			if (REG_P(*part))
				result.uses |= covered_regs(*part);
	}

	void note_registers(rtx x)
	{
		if (GET_CODE(x) == PARALLEL) {
			for (int i = 0; i < XVECLEN(x, 0); i++)
				note_registers(XVECEXP(x, 0, i));
			return;
		}
		if (GET_CODE(x) != SET && GET_CODE(x) != CLOBBER)
			return note_uses(x);

		if (GET_CODE(x) == SET)
			note_uses(SET_SRC(x));
		rtx target = XEXP(x, 0);
		if (REG_P(target)) {
			result.defines |= covered_regs(target);
			return;
		}
		note_uses(target);
		while (GET_CODE(target) == STRICT_LOW_PART || GET_CODE(target) == ZERO_EXTRACT ||
		       GET_CODE(target) == SUBREG)
			target = XEXP(target, 0);
		if (REG_P(target))
			result.writes |= covered_regs(target);
	}

	void add_read(const Read &read)
	{
		for (const Read &other : result.reads)
			if (other.address == read.address && other.space == read.space &&
			    other.narrow == read.narrow)
				return;
		result.reads.push_back(read);
	}

	static bool needs_no_check(const Read &read)
	{
		const Address &address = read.address;
		if (read.space == Space::per_cpu)
			return !address.regs() &&
			       (address.symbol || address.disp == int32_t(address.disp));
		if (read.narrow)
			return ix86_cmodel == CM_KERNEL;
		if (!address.regs())
			return fixed_drift(address.symbol, address.disp).has_value();
		return address.is_near_base() && address.base == SP_REG;
	}

	void note_read(rtx memory, addr_space_t segment)
	{
		rtx x = XEXP(memory, 0);
		if (is_stack_push_or_pop(x))
			return;

		rtx inner = narrow_address(x);
		std::optional<Address> address;
		if (GET_CODE(x) == UNSPEC && XINT(x, 1) == UNSPEC_TP) {
			address = Address();
			segment = DEFAULT_TLS_SEG_REG;
		} else if (inner) {
			rtx sum = GET_CODE(inner) == SUBREG ? SUBREG_REG(inner) : inner;
			address = parse_address(sum, GET_MODE(sum));
		} else {
			address = parse_address(x, DImode, &segment);
		}
		if (!address || (inner && address->regs() & bit(SP_REG)))
			return refuse("its address is not base + index * scale + displacement; "
				      "load the elements one at a time");

		if (segment == ADDR_SPACE_SEG_FS) {
			if (address->regs() || ix86_cmodel == CM_KERNEL)
				refuse("no limit is known for an address in the %fs segment; "
				       "read through an ordinary pointer");
			return;
		}
		Read read = { *address, segment == ADDR_SPACE_SEG_GS ? Space::per_cpu : Space::flat,
			      inner ? x : nullptr };
		if (!needs_no_check(read))
			add_read(read);
	}

	void note_memory(rtx memory, bool is_read)
	{
		// A barrier for the optimizers, not an access.
		if (GET_CODE(XEXP(memory, 0)) == SCRATCH)
			return;
		if (GET_MODE(memory) == BLKmode &&
		    (recog_memoized(insn) < 0 || get_attr_type(insn) != TYPE_STR))
			return refuse("the extent of its memory operand is unknown; "
				      "write it as inline assembly with an \"m\" operand");

		if (is_stack_push_or_pop(XEXP(memory, 0))) {
			result.writes |= bit(SP_REG);
			result.changes_frame = true;
			is_plain = false;
		}
		if (!last_memory || !rtx_equal_p(last_memory, memory))
			memory_operands++;
		last_memory = memory;
		if (is_read)
			note_read(memory, MEM_ADDR_SPACE(memory));
	}

	// Every sized MEM that is not a mere destination is read: x86 has one way to name memory,
	// whatever the operation. The exceptions are all here.
	void find_accesses(rtx x)
	{
		switch (GET_CODE(x)) {
		case REG:
CASE_CONST_ANY:
		case CONST:
		case SYMBOL_REF:
		case LABEL_REF:
		case PREFETCH:
			return;
		case MEM:
			return note_memory(x, true);
		case CALL:
			// The outer MEM is the callee's code.
			is_plain = false;
			return find_accesses(XEXP(XEXP(x, 0), 0));
		case SET:
			if (!MEM_P(SET_DEST(x)))
				break;
			// A store that clobbers the flags is `and $0` or `or $-1`.
			note_memory(SET_DEST(x), result.defines & flags_bit);
			return find_accesses(SET_SRC(x));
		case ZERO_EXTRACT:
		case SIGN_EXTRACT:
			if (!CONST_INT_P(XEXP(x, 2)) && contains_mem_rtx_p(XEXP(x, 0)))
				return refuse("a bit offset in a register can reach any address; "
					      "load the word and test that");
			break;
		case UNSPEC_VOLATILE:
			result.pins_checks = true;
			is_plain = false;
			break;
		case TRAP_IF:
			result.pins_checks = true;
			break;
		case UNSPEC:
		case IF_THEN_ELSE:
		case VEC_MERGE:
		case USE:
			is_plain = false;
			break;
		case CLOBBER:
			is_plain &= !MEM_P(XEXP(x, 0));
			break;
		default:
			break;
		}

		const char *format = GET_RTX_FORMAT(GET_CODE(x));
		for (int i = 0; format[i]; i++) {
			if (format[i] == 'e')
				find_accesses(XEXP(x, i));
			else if (format[i] == 'E')
				for (int j = 0; j < XVECLEN(x, i); j++)
					find_accesses(XVECEXP(x, i, j));
		}
	}

	void note_stack_write(rtx source)
	{
		result.changes_frame = true;
		if (GET_CODE(source) == AND && CONST_INT_P(XEXP(source, 1)) &&
		    general_reg(XEXP(source, 0)) == SP_REG &&
		    IN_RANGE(INTVAL(XEXP(source, 1)), -max_stack_step, -1))
			return;

		std::optional<Address> address = parse_address(source, DImode);
		if (address && address->same_form(Address::of(SP_REG)))
			result.unproves_stack =
				!IN_RANGE(address->disp, -max_stack_step, max_stack_step);
		else if (address && address->is_near_base())
			add_read({ *address });
		else
			result.unproves_stack = true;
	}

	void describe_results(rtx pattern)
	{
		bool is_parallel = GET_CODE(pattern) == PARALLEL;
		int count = is_parallel ? XVECLEN(pattern, 0) : 1;
		for (int i = 0; i < count; i++) {
			rtx set = is_parallel ? XVECEXP(pattern, 0, i) : pattern;
			Reg target = GET_CODE(set) == SET ? general_reg(SET_DEST(set)) : no_reg;
			if (target == SP_REG) {
				// `leave` is proven by the read of its saved %rbp.
				if (!last_memory || !(result.defines & bit(BP_REG)))
					note_stack_write(SET_SRC(set));
				result.changes_frame = true;
			} else if (target != no_reg &&
				   (result.writes & ~flags_bit) == bit(target)) {
				result.value = describe_value(target, GET_MODE(SET_DEST(set)),
							      SET_SRC(set));
			}
			// objtool takes this for a frame pointer even where it is none.
			if (target == BP_REG && result.uses & bit(SP_REG) && !last_memory)
				result.changes_frame = true;
		}
	}

	void describe_call()
	{
		for (rtx link = CALL_INSN_FUNCTION_USAGE(insn); link; link = XEXP(link, 1))
			if (GET_CODE(XEXP(link, 0)) == USE)
				note_uses(XEXP(link, 0));
		result.defines |= to_reg_set(insn_callee_abi(insn).full_reg_clobbers()) | flags_bit;
		result.ends_facts = true;
	}

	void describe_machine_instruction(rtx pattern)
	{
		find_accesses(pattern);
		describe_results(pattern);
		if (CALL_P(insn))
			describe_call();
		else if (is_plain && memory_operands == 1 && !JUMP_P(insn) &&
			 GET_MODE(last_memory) != BLKmode &&
			 MEM_ADDR_SPACE(last_memory) == ADDR_SPACE_GENERIC)
			result.completes = parse_address(XEXP(last_memory, 0), DImode);
	}

	void describe_extended_asm(int count)
	{
		rtx operands[MAX_RECOG_OPERANDS];
		const char *text = decode_asm_operands(PATTERN(insn), operands, nullptr, nullptr,
						       nullptr, nullptr);
		describe_asm(text, operands, count);
	}

	void describe_asm(const char *text, const rtx *operands, int count)
	{
		const AsmTemplate parsed = parse_asm_template(text, !operands);
		result.asm_instructions = parsed.inline_instructions;
		result.ends_facts = parsed.opaque;
		result.pins_checks = parsed.may_trap;

		result.writes = parsed.is_empty ? 0 : result.writes | parsed.written_regs;
		for (int i = 0; i < count; i++)
			if (parsed.written >> i & 1 && REG_P(operands[i]))
				result.writes |= covered_regs(operands[i]);
		if (!parsed.self_checked)
			find_asm_reads(parsed, operands, count);
	}

	void find_asm_reads(const AsmTemplate &parsed, const rtx *operands, int count)
	{
		for (int i = 0; i < count; i++) {
			if (!MEM_P(operands[i]))
				continue;
			if (parsed.read >> i & 1)
				note_read(operands[i], MEM_ADDR_SPACE(operands[i]));
			if (parsed.read_gs >> i & 1)
				note_read(operands[i], ADDR_SPACE_SEG_GS);
			if (parsed.read_fs >> i & 1)
				note_read(operands[i], ADDR_SPACE_SEG_FS);
		}
		for (const AsmTemplate::BitTest &test : parsed.unbounded_bit_tests)
			if (test.target < count && test.offset < count &&
			    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): then count is 0
			    MEM_P(operands[test.target]) &&
			    (test.offset < 0 || !CONSTANT_P(operands[test.offset])))
				refuse("a bit offset in a register can reach any address; address the "
				       "word, and mask the offset with `and` just before the bit test");
		if (parsed.has_exception_entry && !parsed.trap_on_code && !result.reads.empty())
			refuse("it reads memory and has an exception-table entry; add a soft check and "
			       "KRX_SELF_CHECKED, or KRX_TRAP_ON_CODE if a code address is a violation");
	}
};

} // namespace

bool is_instruction(const rtx_insn *insn)
{
	if (!NONDEBUG_INSN_P(insn))
		return false;
	const_rtx pattern = PATTERN(insn);
	return GET_CODE(pattern) != UNSPEC_VOLATILE || XINT(pattern, 1) != UNSPECV_ALIGN;
}

Instruction describe_instruction(rtx_insn *insn)
{
	return std::move(Describer(insn).result);
}

} // namespace krx
