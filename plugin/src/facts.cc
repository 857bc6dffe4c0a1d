// SPDX-License-Identifier: GPL-2.0-only
#include "facts.h"

namespace krx {
namespace {

constexpr int64_t max_number = 0xffff;
// Enough for a loop that reads a few fields. After that a growing interval is a moving pointer.
constexpr int max_growth = 3;

std::optional<Drift> hull(const std::optional<Drift> &a, const std::optional<Drift> &b)
{
	if (!a || !b || a->space != b->space)
		return std::nullopt;
	return Drift{ std::min(a->lo, b->lo), std::max(a->hi, b->hi), a->space };
}

bool suffices(const std::optional<Drift> &drift, Space space)
{
	return drift && drift->space == space && drift->is_small();
}

// Larger constants exist only in `movabs`, and would overflow the arithmetic.
bool is_displacement(int64_t constant)
{
	return constant == static_cast<int32_t>(constant);
}

} // namespace

std::optional<Drift> Facts::register_drift(Reg reg) const
{
	if (reg == SP_REG && options->known_address)
		return Drift();
	if (has_drift & bit(reg))
		return drifts[reg];
	return std::nullopt;
}

std::optional<int64_t> Facts::number(Reg reg) const
{
	if (has_number & bit(reg))
		return numbers[reg];
	return std::nullopt;
}

// By a fact about the address's own register or form.
std::optional<Drift> Facts::form_drift(const Address &address) const
{
	if (address.is_near_base()) {
		std::optional<Drift> drift = register_drift(address.base);
		return drift ? *drift + address.disp : drift;
	}
	for (int i = 0; i < form_count && is_displacement(address.disp); i++)
		if (forms[i].form.same_form(address))
			return forms[i].drift + address.disp;
	return std::nullopt;
}

// As one data term, plus numbers.
std::optional<Drift> Facts::indexed_drift(const Address &address) const
{
	auto offset_by = [&](std::optional<Drift> drift, Reg base, Reg index) {
		Address rest = { nullptr, 0, int8_t(base), int8_t(index), address.scale };
		std::optional<int64_t> offset = sum_of_numbers(rest);
		if (!drift || drift->space != Space::flat || !offset)
			return std::optional<Drift>();
		drift->hi += *offset;
		return drift;
	};

	if (address.symbol || !address.regs()) {
		std::optional<int64_t> drift = fixed_drift(address.symbol, address.disp);
		if (!drift || !options->known_address ||
		    (address.symbol && GET_CODE(address.symbol) == UNSPEC))
			return std::nullopt;
		return offset_by(Drift() + *drift, address.base, address.index);
	}
	if (address.base == no_reg || address.index == no_reg)
		return std::nullopt;
	std::optional<Drift> drift = offset_by(register_drift(address.base), no_reg, address.index);
	if (!drift && address.scale == 1)
		drift = offset_by(register_drift(address.index), address.base, no_reg);
	return drift ? *drift + address.disp : drift;
}

std::optional<int64_t> Facts::sum_of_numbers(const Address &terms) const
{
	if (terms.symbol || terms.disp < 0 || terms.disp > max_number || terms.regs() & ~has_number)
		return std::nullopt;
	return terms.disp + number(terms.base).value_or(0) +
	       number(terms.index).value_or(0) * terms.scale;
}

bool Facts::holds(const Read &read) const
{
	return !read.narrow && suffices(form_drift(read.address), read.space);
}

bool Facts::proves(const Read &read) const
{
	return holds(read) || (!read.narrow && suffices(indexed_drift(read.address), read.space));
}

std::optional<Address> Facts::stand_in(const Read &read) const
{
	const Address &address = read.address;
	if (read.narrow)
		return std::nullopt;
	if (address.is_near_base())
		return address;

	if (read.space == Space::flat && !address.symbol && address.base != no_reg &&
	    is_near(address.disp)) {
		std::optional<int64_t> index = number(address.index);
		if (index && is_near(address.disp + *index * address.scale))
			return Address::of(address.base, address.disp);
		std::optional<int64_t> base = number(address.base);
		if (base && address.index != no_reg && address.scale == 1 &&
		    is_near(address.disp + *base))
			return Address::of(address.index, address.disp);
	}
	for (RegSet rest = has_origin; rest;) {
		Reg reg = take_first(rest);
		if (origins[reg].same_form(address) && !origins[reg].is_near_base() &&
		    is_near(address.disp - origins[reg].disp))
			return Address::of(reg, address.disp - origins[reg].disp);
	}
	return std::nullopt;
}

void Facts::set_drift(Reg reg, const Drift &drift)
{
	if (reg == SP_REG || !drift.is_small())
		return;
	has_drift |= bit(reg);
	drifts[reg] = drift;
}

// Records that the address itself lies below the limit.
void Facts::set_address(const Address &address, Space space)
{
	if (!is_displacement(address.disp))
		return;
	const Drift drift = Drift{ 0, 0, space } + -address.disp;
	if (address.is_near_base())
		return set_drift(address.base, drift);

	int slot = 0;
	while (slot < form_count && !forms[slot].form.same_form(address))
		slot++;
	if (slot == max_forms) {
		std::rotate(forms.begin(), forms.begin() + 1, forms.end());
		slot--;
	}
	forms[slot] = { address, drift };
	forms[slot].form.disp = 0;
	form_count = std::max(form_count, slot + 1);
}

// Passes a check of the address on to the registers whose origin it is.
void Facts::prove_copies(const Address &address, Space space)
{
	for (RegSet rest = has_origin; rest;) {
		Reg reg = take_first(rest);
		if (origins[reg].same_form(address))
			set_drift(reg, Drift{ 0, 0, space } + (origins[reg].disp - address.disp));
	}
}

void Facts::learn_register(Reg reg, Space space)
{
	if (!options->keep_facts)
		return;
	set_drift(reg, { 0, 0, space });
	prove_copies(Address::of(reg), space);
	if (has_origin & bit(reg))
		set_address(origins[reg], space);
}

void Facts::learn_address(const Address &address, Space space)
{
	if (options->keep_facts)
		set_address(address, space);
}

void Facts::forget(RegSet regs)
{
	has_drift &= ~regs;
	has_number &= ~regs;
	has_origin &= ~regs;
	for (RegSet rest = has_origin; rest;) {
		Reg reg = take_first(rest);
		if (origins[reg].regs() & regs)
			has_origin &= ~bit(reg);
	}
	int kept = 0;
	for (int i = 0; i < form_count; i++)
		if (!(forms[i].form.regs() & regs))
			forms[kept++] = forms[i];
	form_count = kept;
}

Facts::Outcome Facts::evaluate_sum(const Value &value) const
{
	const Address &terms = value.terms;
	Outcome outcome = { std::nullopt, sum_of_numbers(terms) };

	// `add %rcx, %rax` has no address form on the machine.
	const bool has_form = terms.is_near_base() || !(terms.regs() & bit(value.target));
	const bool is_stack_address = terms.is_near_base() && terms.base == SP_REG;
	if ((options->copy && has_form) || is_stack_address)
		outcome.drift = form_drift(terms);
	if (!outcome.drift || !outcome.drift->is_small())
		outcome.drift = indexed_drift(terms);
	return outcome;
}

Facts::Outcome Facts::evaluate(const Value &value) const
{
	const std::optional<int64_t> source = number(value.terms.base);
	switch (value.kind) {
	case Value::sum:
		return evaluate_sum(value);
	case Value::narrow_sum:
		return { std::nullopt, sum_of_numbers(value.terms) };
	case Value::bounded:
		return { std::nullopt, std::min(source.value_or(value.amount), value.amount) };
	case Value::shift_left:
		if (!source || value.amount > 16)
			return {};
		return { std::nullopt, *source << value.amount };
	case Value::shift_right:
		return { std::nullopt,
			 uint64_t(source.value_or(value.terms.disp)) >> value.amount };
	case Value::either:
		if (!options->copy)
			return {};
		return { hull(register_drift(value.terms.base), register_drift(value.terms.index)),
			 std::nullopt };
	case Value::unknown:
		break;
	}
	return {};
}

void Facts::complete(const Address &address)
{
	if (holds({ address }))
		set_address(address, Space::flat);
}

void Facts::execute(const Instruction &instruction)
{
	if (instruction.ends_facts) {
		has_drift = has_number = has_origin = 0;
		form_count = 0;
		return;
	}
	if (instruction.completes && options->completed_access)
		complete(*instruction.completes);

	const Value &value = instruction.value;
	if (value.kind == Value::unknown) {
		if (instruction.writes & ~flags_bit)
			forget(instruction.writes);
		return;
	}

	const Reg target = value.target;
	const Outcome outcome = evaluate(value);
	if (options->copy && value.is_increment()) {
		// The forms move with their register, so they alone outlive the write.
		const int count = std::exchange(form_count, 0);
		forget(bit(target));
		form_count = count;
		for (int i = 0; i < count; i++)
			forms[i].drift =
				forms[i].drift + value.terms.disp * forms[i].form.weight(target);
	} else {
		forget(bit(target));
	}

	if (outcome.drift)
		set_drift(target, *outcome.drift);
	if (options->bounded_index && outcome.number && *outcome.number <= max_number) {
		has_number |= bit(target);
		numbers[target] = static_cast<int32_t>(*outcome.number);
	}
	if (options->origin && value.kind == Value::sum && value.terms.regs() &&
	    !(value.terms.regs() & bit(target))) {
		has_origin |= bit(target);
		origins[target] = value.terms;
	}
}

void Facts::merge(const Facts &other, bool numbers_may_grow, bool drifts_may_grow, bool &grew)
{
	auto merge_drift = [&](Drift &mine, const std::optional<Drift> &theirs) {
		std::optional<Drift> both = hull(mine, theirs);
		if (!both || *both == mine)
			return both.has_value();
		mine = *both;
		grew = true;
		return drifts_may_grow;
	};

	for (RegSet rest = has_drift; rest;) {
		Reg reg = take_first(rest);
		if (!merge_drift(drifts[reg], other.register_drift(reg)))
			has_drift &= ~bit(reg);
	}

	has_number &= other.has_number;
	for (RegSet rest = has_number; rest;) {
		Reg reg = take_first(rest);
		if (other.numbers[reg] > numbers[reg] && !numbers_may_grow)
			has_number &= ~bit(reg);
		numbers[reg] = std::max(numbers[reg], other.numbers[reg]);
	}

	has_origin &= other.has_origin;
	for (RegSet rest = has_origin; rest;) {
		Reg reg = take_first(rest);
		if (!(origins[reg] == other.origins[reg]))
			has_origin &= ~bit(reg);
	}

	int kept = 0;
	for (int i = 0; i < form_count; i++) {
		std::optional<Drift> theirs;
		for (int j = 0; j < other.form_count; j++)
			if (other.forms[j].form.same_form(forms[i].form))
				theirs = other.forms[j].drift;
		if (merge_drift(forms[i].drift, theirs))
			forms[kept++] = forms[i];
	}
	form_count = kept;
}

void Facts::join(const Facts &other)
{
	bool grew = false;
	merge(other, true, true, grew);
}

// A number never grows here: the verifier may widen it further than a scaled index can bear.
void Facts::widen(const Facts &other, int &growth)
{
	bool grew = false;
	merge(other, false, growth < max_growth, grew);
	growth += grew;
}

bool Facts::operator==(const Facts &other) const
{
	if (has_drift != other.has_drift || has_number != other.has_number ||
	    has_origin != other.has_origin || form_count != other.form_count)
		return false;
	for (RegSet rest = has_drift | has_number | has_origin; rest;) {
		Reg reg = take_first(rest);
		if ((has_drift & bit(reg) && !(drifts[reg] == other.drifts[reg])) ||
		    number(reg) != other.number(reg) ||
		    (has_origin & bit(reg) && !(origins[reg] == other.origins[reg])))
			return false;
	}
	for (int i = 0; i < form_count; i++)
		if (!(forms[i].form == other.forms[i].form &&
		      forms[i].drift == other.forms[i].drift))
			return false;
	return true;
}

} // namespace krx
