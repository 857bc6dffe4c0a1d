// SPDX-License-Identifier: GPL-2.0-only
// What is known of the registers at one point. docs/contract.md defines the facts.
//
// Nothing may be derived here that the verifier cannot derive from the machine code.
#pragma once

#include "instruction.h"
#include "options.h"

namespace krx {

// The value is an address below the limit of `space`, plus something from lo to hi.
struct Drift {
	int64_t lo = 0;
	int64_t hi = 0;
	Space space = Space::flat;

	Drift operator+(int64_t distance) const
	{
		return { lo + distance, hi + distance, space };
	}

	bool is_small() const
	{
		return is_near(lo) && is_near(hi);
	}

	bool operator==(const Drift &other) const
	{
		return lo == other.lo && hi == other.hi && space == other.space;
	}
};

class Facts {
public:
	explicit Facts(const Options &options) : options(&options)
	{
	}

	bool proves(const Read &read) const;
	// Whether a fact about the read's own register or form proves it. Only such a fact can
	// meet another at a join.
	bool holds(const Read &read) const;
	// A register and displacement whose check would prove the address, which saves a `lea`.
	std::optional<Address> stand_in(const Read &read) const;

	// A check of reg has passed.
	void learn_register(Reg reg, Space space);
	// A check of the whole address has passed.
	void learn_address(const Address &address, Space space);
	void forget(RegSet regs);
	void execute(const Instruction &instruction);

	// Keeps what both know.
	void join(const Facts &other);
	// The same for the head of a loop, where `growth` rations how often an interval may grow.
	void widen(const Facts &other, int &growth);
	bool operator==(const Facts &other) const;

private:
	// The drift is that of the form with no displacement.
	struct FormFact {
		Address form;
		Drift drift;
	};
	static constexpr int max_forms = 4;

	// What an instruction leaves in its target.
	struct Outcome {
		std::optional<Drift> drift;
		std::optional<int64_t> number;
	};

	const Options *options;
	RegSet has_drift = 0;
	RegSet has_number = 0;
	RegSet has_origin = 0;
	int form_count = 0;
	std::array<Drift, reg_count> drifts;
	std::array<int32_t, reg_count> numbers{};
	std::array<Address, reg_count> origins;
	std::array<FormFact, max_forms> forms;

	std::optional<Drift> register_drift(Reg reg) const;
	std::optional<Drift> form_drift(const Address &address) const;
	std::optional<Drift> indexed_drift(const Address &address) const;
	std::optional<int64_t> number(Reg reg) const;
	std::optional<int64_t> sum_of_numbers(const Address &terms) const;
	Outcome evaluate(const Value &value) const;
	Outcome evaluate_sum(const Value &value) const;

	void set_drift(Reg reg, const Drift &drift);
	void set_address(const Address &address, Space space);
	void prove_copies(const Address &address, Space space);
	void complete(const Address &address);
	void merge(const Facts &other, bool numbers_may_grow, bool drifts_may_grow, bool &grew);
};

} // namespace krx
