# SPDX-License-Identifier: GPL-2.0-only
"""Broken copies of real modules are refused, unless a separate walker shows them safe."""

import pytest

CHECK_MUTATIONS = [
    "removed",
    "inverted",
    "signed",
    "other-register",
    "other-limit",
    "narrowed",
    "flags-clobbered",
    "register-clobbered",
    "bypassed",
    "second-entry",
    "hidden-read",
]


def assert_accounted_for(results, at_least):
    assert results["failures"] == []
    for kind in [*CHECK_MUTATIONS, "section-flags"]:
        tally = results["kinds"][kind]
        assert tally["refused"] + tally["shown_safe"] == tally["mutants"] >= at_least, kind
        # A walker that called everything safe would excuse any mutant.
        assert tally["refused_but_shown_safe"] + tally["shown_safe"] < tally["mutants"] / 10, kind
    control = results["kinds"]["moved"]
    assert control["mutants"] >= at_least
    assert control["refused"] == 0


def test_a_sample_of_mutants_is_refused(mutate, protected_kernel):
    assert_accounted_for(mutate("--sample=20", *protected_kernel.modules), at_least=200)


def test_mutants_are_judged_the_same_together_as_alone(mutate, protected_kernel):
    (module,) = (module for module in protected_kernel.modules if module.name == "mbcache.ko")
    arguments = ("--kinds=removed,bypassed,register-clobbered", module)
    together = mutate(*arguments)
    assert together["kinds"]["removed"]["refused"] > 0
    assert mutate("--alone", *arguments) == together


@pytest.mark.long
def test_every_mutant_of_every_check_is_refused(mutate, protected_kernel):
    results = mutate(*protected_kernel.modules)
    assert_accounted_for(results, at_least=200)
    assert results["kinds"]["removed"]["mutants"] == results["checks"] >= 5000
