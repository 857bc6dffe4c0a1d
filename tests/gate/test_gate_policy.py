# SPDX-License-Identifier: GPL-2.0-only
"""Modes, exceptions and the lock, as the kernel takes them."""

import errno

import pytest

from gate_control import POLICY, load, policy_text, set_policy, sha256, verdict, write_policy

HASH = "ab" * 32
MISTAKES = {
    "version": "krx-policy 2\nmode off\nend\n",
    "no-mode": "krx-policy 1\nend\n",
    "mode": policy_text("permissive"),
    "two-modes": policy_text("off", "mode off"),
    "short-hash": policy_text("off", "allow abcd 0"),
    "not-hex": policy_text("off", f"allow {'x' * 64} 0"),
    "no-expiry": policy_text("off", f"allow {HASH}"),
    "negative-expiry": policy_text("off", f"allow {HASH} -1"),
    "allow-after-lock": policy_text("off", "lock", f"allow {HASH} 0"),
    "half-a-requirement": policy_text("off", "require bits=30"),
    "too-many-bits": policy_text("off", "require bits=1025 percent=100 movable=0"),
    "no-percent": policy_text("off", "require bits=30 percent=0 movable=0"),
    "more-required": policy_text("off", "require bits=30 percent=100 movable=0 more"),
    "unknown-line": policy_text("off", "deny all"),
}


def mode(guest):
    return guest.output("cat /sys/kernel/krx/modules")


def test_enforces_from_boot(start):
    with start() as guest:
        assert mode(guest) == "enforce"
        assert guest.run(f"cat {POLICY}").output == policy_text("enforce")


def test_audit_mode_loads_and_logs(guest):
    set_policy(guest, "audit")
    assert mode(guest) == "audit"
    assert "module krx_sample_00 would be refused: unchecked-read" in load(guest, "broken").log
    assert verdict(guest)[0] == "audited"


@pytest.mark.parametrize("name", ["broken", "broken-owner-key"])
def test_exception_holds_with_or_without_a_signature(guest, files, name):
    set_policy(guest, "enforce", f"allow {sha256(files['broken.ko'])} 0")
    assert "loads under an exception" in load(guest, name).log
    assert verdict(guest) == ("excepted", sha256(files["broken.ko"]))
    assert load(guest, "copy02").status == errno.EPERM


@pytest.mark.parametrize(("seconds_left", "status"), [(-1, errno.EPERM), (86400, 0)])
def test_exception_expires(guest, files, seconds_left, status):
    expiry = int(guest.output("date +%s")) + seconds_left
    set_policy(guest, "enforce", f"allow {sha256(files['broken.ko'])} {expiry}")
    assert load(guest, "broken").status == status


@pytest.mark.parametrize(("others", "accepted"), [(1023, True), (1024, False)])
def test_limit_on_exceptions(guest, files, others, accepted):
    result = guest.attempt(f"""
        (printf 'krx-policy 1\\nmode enforce\\n'
         printf 'allow %064x 0\\n' $(seq {others})
         printf 'allow {sha256(files["broken.ko"])} 0\\nend\\n') >/policy
        cat /policy >{POLICY}
        cmp /policy {POLICY}
    """)
    assert (result.status == 0) == accepted
    assert (load(guest, "broken").status == 0) == accepted


@pytest.mark.parametrize(("bits", "status"), [(30, 0), (1024, errno.EPERM)])
def test_policy_file_can_require_diversity(guest, bits, status):
    guest.run(f"""
        mkdir -p /etc/krx
        printf 'version = 1\\nmin_entropy_bits = {bits}\\nrequire_movable = true\\n' \\
            >/etc/krx/policy.toml
        /usr/sbin/krx-modtool policy apply; rm /etc/krx/policy.toml
    """)
    assert f"require bits={bits} percent=100 movable=1" in guest.output(f"cat {POLICY}")
    result = load(guest, "sound")
    assert result.status == status
    assert ("refused: low-entropy" in result.log) == bool(status)


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_leaves_the_policy_in_force(guest, mistake):
    set_policy(guest, "audit")
    assert "Invalid argument" in write_policy(guest, MISTAKES[mistake]).output
    assert guest.run(f"cat {POLICY}").output == policy_text("audit")


def test_unfinished_policy_changes_nothing(guest):
    write_policy(guest, "krx-policy 1\nmode off\n")
    assert mode(guest) == "enforce"


def test_lock_holds_until_reboot(start):
    with start() as guest:
        set_policy(guest, "enforce", "lock")
        assert "not permitted" in write_policy(guest, policy_text("off")).output
        assert load(guest, "broken").status == errno.EPERM


@pytest.mark.parametrize(
    ("parameter", "policy", "state"),
    [("enforce", "off", None), ("audit", "enforce", "audited"), ("off", "enforce", "unchecked")],
)
def test_command_line_overrides_the_policy(start, parameter, policy, state):
    with start(f"krx.modules={parameter}") as guest:
        set_policy(guest, policy)
        assert mode(guest) == parameter
        load(guest, "broken")
        assert (verdict(guest) or [None])[0] == state


def test_misspelt_mode_enforces_and_says_so(start):
    with start("krx.modules=of") as guest:
        assert "ignoring krx.modules=of: use enforce, audit or off" in guest.boot_log
        assert mode(guest) == "enforce"
