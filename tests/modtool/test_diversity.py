# SPDX-License-Identifier: GPL-2.0-only
"""What `check` and `audit` say of diversity, and a policy that requires it."""

import pytest

from fake_host import DEFAULT_POLICY, exception
from shipping import BARE_READ, assemble, diversified, sound

REQUIRED = ("min_entropy_bits = 30", "require_movable = true")


@pytest.fixture
def check(modtool, tmp_path):
    def run(module, *arguments, status=0):
        (tmp_path / "m.ko").write_bytes(module)
        done = modtool("check", *arguments, tmp_path / "m.ko", status=status)
        if "--json" in arguments:
            return done.json["files"][0]
        return done.stdout.replace(f"{tmp_path}/m.ko: ", "").splitlines()

    return run


def test_the_figures_of_a_module(check):
    # log2(13!) is 32.53 and log2(5!) is 6.90. With one real block, 13 and 5 layouts differ.
    module = diversified([13, 5, 13])
    assert check(module, "--json")["diversity"] == {
        "functions": 4,
        "init_functions": 0,
        "min_bits": 0,
        "median_bits": 6.9,
        "min_distinct_bits": 0,
        "median_distinct_bits": 2.3,
        "movable_functions": 3,
        "movable_bytes": 68,
    }
    assert check(module)[0] == (
        "diversity (functions: 4, bits: min 0.0 median 6.9, distinct: min 0.0 median 2.3, "
        "movable: 3 in 68 bytes)"
    )


def test_the_functions_that_fall_short_are_listed(check):
    module = diversified([13, 12, 13])
    assert check(module, "--below-bits=30")[:3] == [
        "entry: 0.0 bits (no entry jump)",
        "f1: 28.8 bits (blocks: 1, phantoms: 11)",
        "2 of 4 functions (50.0%) reach 30 bits",
    ]
    below = check(module, "--json", "--below-bits=30")["below"]
    assert (below["count"], below["functions"][1]["distinct_bits"]) == (2, 3.5)
    assert check(module, "--json", "--below-bits=28")["below"]["count"] == 1
    assert check(module, "--json")["below"] is None


def test_a_listed_name_stays_text(check):
    module = sound().replace(b"entry", b"\x1b[2J\n")
    assert check(module, "--below-bits=1")[0].startswith(r"\u{1b}[2J\n: 0.0 bits")


def test_the_kernel_is_given_the_requirement(host, on_host):
    host.set_policy(*REQUIRED)
    assert on_host("status", "--json", status=1).json["policy"]["in_force"] is False
    on_host("policy", "apply")
    assert "\nrequire bits=30 percent=100 movable=1\n" in host.kernel_policy
    policy = on_host("status", "--json").json["policy"]
    assert (policy["in_force"], policy["required"]["min_entropy_bits"]) == (True, 30)
    on_host("policy", "lock")
    assert host.kernel_policy.endswith("movable=1\nlock\nend\n")


def test_a_share_alone_requires_nothing(host, on_host):
    host.set_policy("min_function_percent = 50")
    on_host("policy", "apply")
    assert host.kernel_policy == DEFAULT_POLICY


def test_an_audit_flags_what_falls_short_unless_it_is_excepted(host, on_host, tmp_path):
    modules = {
        "good": diversified([13] * 3),
        "few": diversified([13, 13, 12]),
        "fixed": diversified([13] * 3, units=False),
    }
    for name, module in modules.items():
        host.install_dkms(f"{name}/1", name, module)
    assert on_host("audit", "--json").json["summary"]["passed"] == 4

    host.set_policy(*REQUIRED, "min_function_percent = 75", exception(sound("ext4")))
    metrics = tmp_path / "krx.prom"
    report = on_host("audit", "--json", "--all", "--metrics", metrics, status=1).json
    found = {module["name"]: module for module in report["modules"]}
    assert {name: (module["verdict"], module["rules"]) for name, module in found.items()} == {
        "good": ("passed", []),
        "few": ("refused", ["low-entropy"]),
        "fixed": ("refused", ["not-movable"]),
        "ext4": ("excepted", ["low-entropy", "not-movable"]),
    }
    assert found["good"]["diversity"]["movable_functions"] == 3
    assert "lower min_function_percent, or add an exception" in found["few"]["advice"]
    assert "\nkrx_policy_min_entropy 30\n" in metrics.read_text()
    assert "\nkrx_policy_requires_movable 1\n" in metrics.read_text()

    explanation = on_host("explain", "few", status=1).stdout
    assert "low-entropy: 2 of 4 functions reach 30 bits and the policy asks for 75%" in explanation
    assert "Rule:       low-entropy" in explanation


def test_a_breach_of_the_contract_is_named_alone(image, on_host):
    image.install_dkms("a/1", "a", assemble(BARE_READ))
    image.set_policy(*REQUIRED)
    modules = on_host("audit", "--json", status=1).json["modules"]
    assert [module["rules"] for module in modules if module["name"] == "a"] == [["unchecked-read"]]
