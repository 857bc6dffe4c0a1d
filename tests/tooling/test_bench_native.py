# SPDX-License-Identifier: GPL-2.0-only
"""The native benchmark's arithmetic, and its refusal of results that mean nothing."""

import pytest

from bench import native, native_protection, native_statistics, native_timing
from bench.native_build import Variant
from bench.native_timing import Sample
from harness.host import HarnessError


def samples(*costs):
    return [Sample("ns", cost, "c0ffee") for cost in costs]


def test_a_slow_spell_and_a_disturbed_run_leave_the_ratio_alone():
    ratio = native_statistics.paired_ratio([110, 330, 9000, 220, 110], [100, 300, 100, 200, 100])
    assert ratio == pytest.approx(1.1)


def test_the_interval_is_that_of_the_mean():
    # The logarithms deviate by 0.0953, so 100 of them give 1.96 * 0.00953 each way.
    found = native_statistics.estimate([1.1, 1 / 1.1] * 50)
    assert found.ratio == pytest.approx(1)
    assert (found.low, found.high) == pytest.approx((0.9815, 1.0189), abs=0.002)


def test_workloads_are_averaged_geometrically():
    layout = {
        "halved": {"baseline": samples(200), "xor": samples(100)},
        "eightfold": {"baseline": samples(10), "xor": samples(80)},
    }
    summary = native.summarize([layout, layout], "xor")
    assert summary["ratios_by_layout"] == {"halved": [0.5, 0.5], "eightfold": [8, 8]}
    assert summary["geometric_mean"] == pytest.approx({"ratio": 2, "low": 2, "high": 2})


@pytest.mark.parametrize(
    "checks, ordered, everything, verdicts",
    [
        (6, 7, 9, [True, True, True]),
        (6.1, 7, 9, [False, True, True]),
        (6, 8, 9.1, [True, False, True]),
        (5, 6, 8.1, [True, True, False]),
    ],
)
def test_targets_are_judged(checks, ordered, everything, verdicts):
    means = {"checks": checks, "checks+order": ordered, "all-xor": everything}
    assert list(native.targets(means).values()) == verdicts


def test_a_line_of_the_runner_is_parsed():
    assert Sample.parse("cycles 1234 beef\n") == Sample("cycles", 1234, "beef")


@pytest.mark.parametrize("line", ["\n", "ns 12", "ns 0 beef", "ns -1 beef", "ticks 12 beef"])
def test_any_other_line_is_refused(line):
    with pytest.raises(HarnessError, match="UNIT COST CHECKSUM"):
        Sample.parse(line)


@pytest.mark.parametrize("odd", [Sample("ns", 1, "bad"), Sample("cycles", 1, "c0ffee")])
def test_a_variant_must_agree_with_the_baseline(odd):
    native_timing.require_agreement("sort", {"baseline": samples(1), "xor": samples(2, 3)})
    with pytest.raises(HarnessError, match="sort must give one unit and one checksum"):
        native_timing.require_agreement("sort", {"baseline": samples(1), "xor": [*samples(2), odd]})


def verified(checks=5, findings=(), bits=32.5, scheme="xor", plain=0):
    return {
        "error": None,
        "findings": [{"rule": rule, "location": "f+0x4"} for rule in findings],
        "statistics": {"functions": 2, "checks": checks},
        "diversity": {"min_bits": bits},
        "returns": {"scheme": scheme, "plain_functions": plain},
    }


@pytest.mark.parametrize(
    "variant, file, complaint",
    [
        ("all-xor", verified(findings=["unchecked-read"]), "unchecked-read at f+0x4"),
        ("all-xor", verified(bits=28.8), "its least diverse function has 28.8 bits"),
        ("all-xor", verified(plain=1), "some functions leave their return address plain"),
        ("all-decoy", verified(), "its scheme is retaddr=xor"),
        ("xor", verified(bits=0), "it has range checks"),
    ],
)
def test_an_object_must_be_what_its_variant_says(variant, file, complaint):
    assert native_protection.complaints(Variant(True, True, "xor"), verified()) == []
    assert native_protection.complaints(native.VARIANTS[variant], file) == [complaint]
