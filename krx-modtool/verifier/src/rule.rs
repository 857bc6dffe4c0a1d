// SPDX-License-Identifier: GPL-2.0-only
//! The catalogue of findings.

use std::fmt;

/// A reason to refuse a module. The names are those of the contract, and are stable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rule {
    UncheckedRead,
    FixedReadOfCode,
    UnprovenStackPointer,
    UnknownInstruction,
    BadControlFlow,
    BadRelocation,
    ForeignLimit,
    WritableCode,
    DataInCode,
    BadUnit,
    BadCheckSite,
    BadReturnSite,
    PlainReturnAddress,
    UnbalancedReturn,
    UnwipedReturnAddress,
    MissingTripwire,
    StaleReview,
}

struct Entry {
    name: &'static str,
    meaning: &'static str,
    fix: &'static str,
}

impl Rule {
    /// Every rule, in the contract's order.
    pub const ALL: [Self; 17] = [
        Self::UncheckedRead,
        Self::FixedReadOfCode,
        Self::UnprovenStackPointer,
        Self::UnknownInstruction,
        Self::BadControlFlow,
        Self::BadRelocation,
        Self::ForeignLimit,
        Self::WritableCode,
        Self::DataInCode,
        Self::BadUnit,
        Self::BadCheckSite,
        Self::BadReturnSite,
        Self::PlainReturnAddress,
        Self::UnbalancedReturn,
        Self::UnwipedReturnAddress,
        Self::MissingTripwire,
        Self::StaleReview,
    ];

    /// The stable name, such as `unchecked-read`.
    pub fn name(self) -> &'static str {
        self.entry().name
    }

    /// What a finding under this rule says about the module.
    pub fn meaning(self) -> &'static str {
        self.entry().meaning
    }

    /// What the module's owner can do about it.
    pub fn fix(self) -> &'static str {
        self.entry().fix
    }

    /// The rule with this stable name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|rule| rule.name() == name)
    }

    fn entry(self) -> Entry {
        match self {
            Self::UncheckedRead => Entry {
                name: "unchecked-read",
                meaning: "An instruction reads memory, and on some path to it nothing proves that \
                          the address lies below the code region.",
                fix: "Rebuild the module from source against the headers of the kR^X kernel. If \
                      the read is in assembly, compare its address with _krx_edata first.",
            },
            Self::FixedReadOfCode => Entry {
                name: "fixed-read-of-code",
                meaning: "A read at a fixed address lands in code, or too far from its symbol to \
                          be known as data.",
                fix: "Move constants out of the text section into .rodata, and do not read the \
                      bytes of a function.",
            },
            Self::UnprovenStackPointer => Entry {
                name: "unproven-stack-pointer",
                meaning: "%rsp takes a value that is not proven to be data, and is then read \
                          through or handed to other code.",
                fix: "Rebuild the module against the headers of the kR^X kernel. In assembly, \
                      compare the new stack pointer with _krx_edata before it is used.",
            },
            Self::UnknownInstruction => Entry {
                name: "unknown-instruction",
                meaning: "Bytes in an executable section do not decode, or decode to an \
                          instruction that is not on the allow-list.",
                fix: "Move data out of the text section. Replace the instruction, or have it \
                      added to the verifier together with what it reads.",
            },
            Self::BadControlFlow => Entry {
                name: "bad-control-flow",
                meaning: "A branch, an entry point or an entry of a patch table leads outside the \
                          code, into an instruction, or to an instruction of the wrong kind.",
                fix: "Rebuild the module against the headers of the kR^X kernel. In assembly, \
                      branch only to whole instructions and end the last path with int3.",
            },
            Self::BadRelocation => Entry {
                name: "bad-relocation",
                meaning: "A relocation has a type that the module loader does not know, or patches \
                          something other than one whole operand or table field.",
                fix: "Build the module with kbuild, without -fPIC, and do not edit it afterwards.",
            },
            Self::ForeignLimit => Entry {
                name: "foreign-limit",
                meaning: "The module defines _krx_edata or _krx_percpu_limit itself, or imports \
                          one weakly, so its checks may not compare with the kernel's limit.",
                fix: "Remove the definition or the weak attribute. The kernel exports both symbols.",
            },
            Self::WritableCode => Entry {
                name: "writable-code",
                meaning: "A section is both writable and executable.",
                fix: "Give code the section flags \"ax\" and data the flags \"aw\".",
            },
            Self::DataInCode => Entry {
                name: "data-in-code",
                meaning: "An executable section holds data, which cannot be read there.",
                fix: "Move the data to .rodata or .data.",
            },
            Self::BadUnit => Entry {
                name: "bad-unit",
                meaning: "The table .krx.units is malformed or referred to, or the code would not \
                          do the same once the loader has moved the units that it lists.",
                fix: "Rebuild the module against the headers of the kR^X kernel. In assembly, end \
                      the last path of a section with int3, and name another function's code by \
                      that function's own symbol.",
            },
            Self::BadCheckSite => Entry {
                name: "bad-check-site",
                meaning: "The table .krx.checks is malformed or referred to, or the code would not \
                          do the same once the kernel has rewritten the checks that it lists.",
                fix: "Rebuild the module against the headers of the kR^X kernel, and do not edit \
                      it afterwards. In assembly, set the flags before you read them, and give \
                      your own checks no row.",
            },
            Self::BadReturnSite => Entry {
                name: "bad-return-site",
                meaning: "The table .krx.returns is malformed or referred to, or does not list \
                          exactly the instructions that are to get a function's secret.",
                fix: "Rebuild all of the module's objects against the headers of one kR^X kernel, \
                      and do not edit it afterwards.",
            },
            Self::PlainReturnAddress => Entry {
                name: "plain-return-address",
                meaning: "A function does not hide its return address first thing, though it was \
                          compiled from C, or calls code outside the module's own assembly.",
                fix: "Rebuild all of the module's objects against the headers of one kR^X kernel. \
                      Move a call out of assembly into C, or make it a tail call.",
            },
            Self::UnbalancedReturn => Entry {
                name: "unbalanced-return",
                meaning: "On some path a function leaves with its return address hidden, restores \
                          it with another function's secret, or restores it and goes on.",
                fix: "Rebuild the module against the headers of the kR^X kernel. In inline \
                      assembly, do not return, and do not jump to another function.",
            },
            Self::UnwipedReturnAddress => Entry {
                name: "unwiped-return-address",
                meaning: "A call leaves its return address below %rsp, and on some path %rsp moves \
                          or the function ends before that word is overwritten.",
                fix: "Rebuild the module against the headers of the kR^X kernel. In inline \
                      assembly, follow the call with 'movq %rsp, -8(%rsp)'.",
            },
            Self::MissingTripwire => Entry {
                name: "missing-tripwire",
                meaning: "The module uses decoys, and on some path to a call %r11 does not hold \
                          the address of a tripwire.",
                fix: "Rebuild the module against the headers of the kR^X kernel. Give each call in \
                      inline assembly a statement of its own, and leave %r11 alone there.",
            },
            Self::StaleReview => Entry {
                name: "stale-review",
                meaning: "An entry in the reviewed list of a vmlinux does not name exactly one \
                          function, or that function has other findings.",
                fix: "Check the new reads, or review the function again and correct its entry in \
                      arch/x86/krx/reviewed.S.",
            },
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
