// SPDX-License-Identifier: GPL-2.0-only
//! Follows every path with what is known of the return address. An instruction has one number, and
//! its doubts only grow, so it is visited at most three times.

use std::collections::HashSet;
use std::ops::Range;

use super::Scheme;
use super::steps::{Part, Steps, is_entered};
use crate::Rule;
use crate::code::op::{Access, Effect, Flow, Form, Op, OpId, R11, RSP, Space, mark, only};
use crate::code::{Detour, Program, Way, is_site};
use crate::elf::SiteKind;
use crate::report::Faults;

/// The number of code whose return address is not hidden.
const PLAIN: u32 = 0;

/// The word below `%rsp` may hold the address to which a call has returned.
const UNWIPED: u8 = 1;
/// `%r11` may hold something other than the address of a tripwire.
const NO_TRIPWIRE: u8 = 2;
/// Plain code may have called this, so that the stack holds that code's plain address too.
const NESTED: u8 = 4;

/// Packed, because there is one for each instruction at the peak of the verifier's memory.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, packed)]
struct State {
    number: u32,
    doubts: u8,
}

const _: () = assert!(size_of::<Option<State>>() == 6);

impl State {
    fn fresh(number: u32) -> Self {
        Self { number, doubts: if number == PLAIN { 0 } else { NO_TRIPWIRE } }
    }

    fn has(self, doubt: u8) -> bool {
        self.doubts & doubt != 0
    }
}

pub struct Walk<'a> {
    program: &'a Program<'a>,
    steps: &'a Steps,
    scheme: Scheme,
    faults: &'a mut Faults,
    states: Vec<Option<State>>,
    pending: Vec<OpId>,
    /// The indirect jumps with no restoring sequence, each with its function's number.
    gotos: Vec<(OpId, u32)>,
    /// The numbers of the functions that take the address of one of their labels.
    with_taken_labels: HashSet<u32>,
}

impl<'a> Walk<'a> {
    pub fn new(
        program: &'a Program<'a>,
        steps: &'a Steps,
        scheme: Scheme,
        faults: &'a mut Faults,
    ) -> Self {
        Self {
            program,
            steps,
            scheme,
            faults,
            states: vec![None; program.ops.len()],
            pending: Vec::new(),
            gotos: Vec::new(),
            with_taken_labels: HashSet::new(),
        }
    }

    pub fn number_at(&self, id: OpId) -> Option<u32> {
        self.states[id as usize].map(|state| state.number).filter(|&number| number != PLAIN)
    }

    /// Follows the paths from behind a hiding step.
    pub fn start_hidden(&mut self, body: OpId, number: u32) {
        self.states[body as usize - 1] = Some(State::fresh(number));
        self.start(body - 1, body, number);
    }

    /// Follows the paths from a function's taken labels, and from its code that nothing reaches.
    pub fn cover(&mut self, ops: Range<OpId>, number: u32) {
        for id in ops {
            let op = self.program.op(id);
            let is_taken = op.is(mark::ENTRY) && !self.program.is_own_address(id);
            let is_filler = op.is(mark::PADDING) || op.flow == Flow::Stop;
            let is_dead = !is_filler && self.states[id as usize].is_none();
            if (is_taken || is_dead) && !self.starts_function(id) {
                self.with_taken_labels.extend(is_taken.then_some(number));
                self.start(id, id, number);
            }
        }
    }

    /// Follows the paths from all other entry points, whose code hides nothing.
    pub fn finish(mut self) {
        for (id, op) in (0..).zip(&self.program.ops) {
            let is_start = op.is(mark::ENTRY) || self.steps.part(id) == Part::PlainStart;
            if is_start && self.states[id as usize].is_none() {
                self.start(id, id, PLAIN);
            }
        }
        for (id, number) in std::mem::take(&mut self.gotos) {
            if !self.with_taken_labels.contains(&number) {
                self.unrestored(id);
            }
        }
    }

    fn start(&mut self, from: OpId, first: OpId, number: u32) {
        self.follow(from, first, State::fresh(number));
        while let Some(mut id) = self.pending.pop() {
            while let Some(state) = self.states[id as usize].and_then(|state| self.visit(id, state))
            {
                if !self.arrive(id, id + 1, state) {
                    break;
                }
                id += 1;
            }
        }
    }

    fn follow(&mut self, from: OpId, to: OpId, state: State) {
        if self.arrive(from, to, state) {
            self.pending.push(to);
        }
    }

    fn starts_function(&self, id: OpId) -> bool {
        matches!(self.steps.part(id), Part::Entrance | Part::PlainStart)
    }

    /// Merges a state into an instruction's, and says whether that has changed.
    #[inline]
    fn arrive(&mut self, from: OpId, to: OpId, state: State) -> bool {
        match self.steps.part(to) {
            Part::Entrance => self.leave(from, state),
            Part::PlainStart if state.number != PLAIN => self.leave(from, state),
            _ => match &mut self.states[to as usize] {
                Some(known) if known.number == state.number => {
                    let is_news = state.doubts & !known.doubts != 0;
                    known.doubts |= state.doubts;
                    return is_news;
                }
                Some(_) => {
                    let why = "control goes on in code that has hidden another way, or not at all";
                    self.refuse(Rule::UnbalancedReturn, from, why);
                }
                unknown => {
                    *unknown = Some(state);
                    return true;
                }
            },
        }
        false
    }

    /// Follows the instruction's edges, and returns the state in which the next one is reached.
    #[inline]
    fn visit(&mut self, id: OpId, mut state: State) -> Option<State> {
        let program = self.program;
        let op = program.op(id);
        // The proof of reads refuses a path that gets to one of these.
        if op.is(mark::TEMPLATE | mark::OVERRUNS_UNIT) {
            return None;
        }
        if op.is(mark::REPLACED | mark::FAULTS) {
            for copy in program.detours(id, Detour::Alternative) {
                self.follow(id, copy, state);
            }
            // An exception handler may write any register.
            let doubts = state.doubts | State::fresh(state.number).doubts;
            for fixup in program.detours(id, Detour::Fixup) {
                self.follow(id, fixup, State { doubts, ..state });
            }
        }
        match self.steps.part(id) {
            Part::Broken => return None,
            Part::Restores { site, length } => {
                self.restore(id..id + OpId::from(length), id + OpId::from(site), state);
                return None;
            }
            Part::ReadsAddress => self.check_number(id, state),
            _ if state.number != PLAIN => self.check_unlisted(id, op, state.number),
            _ => {}
        }
        let calls = op.flow == Flow::Call || op.flow == Flow::Next && op.is(mark::MAY_CALL);
        match (calls, state.number) {
            (true, PLAIN) => self.call_from_plain(id),
            (true, _) => {
                if self.scheme == Scheme::Decoy && state.has(NO_TRIPWIRE) {
                    self.refuse(Rule::MissingTripwire, id, "%r11 may not name a tripwire");
                }
                state.doubts = UNWIPED | NO_TRIPWIRE;
            }
            (false, PLAIN) => {}
            (false, _) => self.execute(id, op, &mut state),
        }
        if !matches!(op.flow, Flow::Next | Flow::Call | Flow::Stop | Flow::End) {
            self.jump(id, state);
        }
        op.flow.falls_through().then_some(state)
    }

    #[inline]
    fn execute(&mut self, id: OpId, op: &Op, state: &mut State) {
        if state.has(UNWIPED) {
            let stores_below = (op.access, op.space) == (Access::Store, Space::Data)
                && op.form == Form::register(RSP, -8)
                && op.width >= 8;
            let moves_stack = op.writes & only(RSP) != 0
                || matches!(op.effect, Effect::Step(_))
                || op.is(mark::FAULT_MOVES_STACK);
            if moves_stack && op.effect != Effect::Step(-8) {
                self.refuse(Rule::UnwipedReturnAddress, id, "%rsp moves before the wipe");
            }
            if stores_below || moves_stack {
                state.doubts &= !UNWIPED;
            }
        }
        if op.writes & only(R11) != 0 || op.is(mark::FORGETS) {
            state.doubts |= NO_TRIPWIRE;
            if self.program.loads_tripwire(id) {
                state.doubts &= !NO_TRIPWIRE;
            }
        }
    }

    fn jump(&mut self, id: OpId, state: State) {
        match self.program.way(id) {
            Way::Trap => {}
            Way::Local(to) => self.follow(id, to, state),
            Way::Return if state.number == PLAIN => {}
            Way::Indirect if state.number != PLAIN => {
                self.check_wiped(id, state);
                self.gotos.push((id, state.number));
            }
            Way::Return | Way::Indirect | Way::Out => self.leave(id, state),
        }
    }

    /// Control leaves the function with no restoring sequence.
    fn leave(&mut self, id: OpId, state: State) {
        if state.number != PLAIN {
            self.unrestored(id);
        } else if state.has(NESTED) {
            let why = "code that was called by plain code goes on to other code";
            self.refuse(Rule::PlainReturnAddress, id, why);
        }
    }

    fn call_from_plain(&mut self, id: OpId) {
        if self.program.image.linked || self.program.is_ftrace_site(id) {
            return;
        }
        match self.program.way(id) {
            Way::Trap => {}
            Way::Local(to) if self.steps.part(to) != Part::Entrance => {
                self.follow(id, to, State { number: PLAIN, doubts: NESTED });
            }
            _ => {
                let why = "a function that does not hide its return address calls other code";
                self.refuse(Rule::PlainReturnAddress, id, why);
            }
        }
    }

    /// The sequence, and the exit behind it.
    fn restore(&mut self, sequence: Range<OpId>, site: OpId, state: State) {
        self.check_wiped(sequence.start, state);
        self.states[sequence.start as usize..sequence.end as usize].fill(Some(state));
        self.check_number(site, state);
        let kind = self.program.return_site(site).map(|site| site.kind);
        let keeps_decoy = kind != Some(SiteKind::LoadReal);
        // A conditional tail call needs another exit behind it.
        for (id, op) in (sequence.end..).zip(&self.program.ops[sequence.end as usize..]) {
            if let Err(why) = self.check_exit(id, op, keeps_decoy) {
                return self.refuse(Rule::UnbalancedReturn, id, why);
            }
            self.states[id as usize] = Some(state);
            if !op.flow.falls_through() {
                return;
            }
        }
    }

    fn check_exit(&self, id: OpId, op: &Op, keeps_decoy: bool) -> Result<(), &'static str> {
        const NO_EXIT: &str = "the return address is restored, and the function goes on";
        if matches!(op.flow, Flow::Next | Flow::Call | Flow::Stop | Flow::End) {
            return Err(NO_EXIT);
        }
        if is_entered(self.program, id) {
            return Err("control can reach the exit without its restoring sequence");
        }
        if op.is(mark::MAY_DIVERT) {
            return Err("the exit has an alternative or a fixup");
        }
        match self.program.way(id) {
            Way::Return | Way::Trap => Ok(()),
            Way::Local(to) if !self.starts_function(to) => Err(NO_EXIT),
            _ if keeps_decoy => Ok(()),
            _ => Err("a tail call does not hand the decoy on"),
        }
    }

    fn check_number(&mut self, id: OpId, state: State) {
        if state.number == PLAIN {
            self.refuse(Rule::UnbalancedReturn, id, "the site is reached with nothing hidden");
        } else if self.program.return_site(id).is_some_and(|site| site.number != state.number) {
            self.refuse(Rule::UnbalancedReturn, id, "the site has another function's number");
        }
    }

    /// The loader would leave the placeholder in a `__builtin_return_address(0)` that has no row.
    #[inline]
    fn check_unlisted(&mut self, id: OpId, op: &Op, number: u32) {
        let kind = match (self.scheme, op.effect, op.length) {
            (Scheme::Xor, Effect::Clobber, 6 | 7) if op.is(mark::WRITES_FLAGS) => {
                SiteKind::DecryptCopy
            }
            (Scheme::Decoy, Effect::Mask, 4) => SiteKind::PickReal,
            _ => return,
        };
        if op.access == Access::None && is_site(self.program.bytes(id), kind, number) {
            self.refuse(Rule::BadReturnSite, id, "the site has no row");
        }
    }

    fn check_wiped(&mut self, id: OpId, state: State) {
        if state.has(UNWIPED) {
            self.refuse(Rule::UnwipedReturnAddress, id, "control leaves before the wipe");
        }
    }

    fn unrestored(&mut self, id: OpId) {
        self.refuse(Rule::UnbalancedReturn, id, "control leaves with the return address hidden");
    }

    fn refuse(&mut self, rule: Rule, id: OpId, why: &'static str) {
        self.program.refuse(self.faults, rule, id, why);
    }
}
