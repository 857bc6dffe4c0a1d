// SPDX-License-Identifier: GPL-2.0-only
//! Every name that a refusal can carry: the verifier's rules and the gate's own.

use krx_verifier::Rule;

#[derive(Clone, Copy)]
pub struct Explanation {
    pub name: &'static str,
    pub meaning: &'static str,
    pub fix: &'static str,
}

pub const UNVERIFIABLE: Explanation = Explanation {
    name: "unverifiable",
    meaning: "The file is damaged, is for another architecture or is past a limit, so nothing \
              could be proven about it.",
    fix: "Run 'krx-modtool check FILE' for the cause, then reinstall or rebuild the module.",
};

pub const IMPORT_IS_CODE: Explanation = Explanation {
    name: "import-is-code",
    meaning: "The module reads an imported symbol as data, but that symbol lies in the code region.",
    fix: "Do not read the bytes of a function. If the symbol is declared as a variable, correct \
          its declaration and rebuild the module.",
};

pub const WRONG_RETURN_SCHEME: Explanation = Explanation {
    name: "wrong-return-scheme",
    meaning: "The module hides its return addresses by another scheme than the kernel, or one of \
              the two does not hide them. 'krx-modtool check FILE' prints the module's scheme.",
    fix: "Rebuild the module against the headers of this kernel, which choose the scheme.",
};

pub const LOW_ENTROPY: Explanation = Explanation {
    name: "low-entropy",
    meaning: "The policy sets min_entropy_bits, and too few of the module's functions have enough \
              blocks in random order to reach it. 'krx-modtool check --below-bits BITS FILE' lists \
              the others.",
    fix: "Rebuild the module against the headers of a kR^X kernel with that much entropy, and keep \
          its symbols. Assembly is not diversified: lower min_function_percent, or add an exception.",
};

pub const NOT_MOVABLE: Explanation = Explanation {
    name: "not-movable",
    meaning: "The policy sets require_movable, and too few of the module's functions have a unit of \
              their own in .krx.units, so the loader cannot give each a random place.",
    fix: "Rebuild the module against the headers of a kR^X kernel that moves functions, and keep \
          its symbols. Assembly has no units: lower min_function_percent, or add an exception.",
};

const HELPER_FAILED: Explanation = Explanation {
    name: "helper-failed",
    meaning: "The kernel got no verdict: /usr/sbin/krx-modtool was missing, was killed, was late or \
              answered nonsense. The module itself may be sound.",
    fix: "Reinstall krx-modtool. If it happened early in the boot, put the program into the \
          initramfs too. On a host that was short of memory or time, load the module again.",
};

pub fn all() -> impl Iterator<Item = Explanation> {
    let of_verifier = Rule::ALL.map(|rule| Explanation {
        name: rule.name(),
        meaning: rule.meaning(),
        fix: rule.fix(),
    });
    of_verifier.into_iter().chain([
        IMPORT_IS_CODE,
        WRONG_RETURN_SCHEME,
        LOW_ENTROPY,
        NOT_MOVABLE,
        UNVERIFIABLE,
        HELPER_FAILED,
    ])
}

pub fn find(name: &str) -> Option<Explanation> {
    all().find(|rule| rule.name == name)
}
