# SPDX-License-Identifier: GPL-2.0-only
"""Nothing but an explicit pass admits a module."""

import errno

import pytest

from gate_control import load, replace_helper, set_policy, verdict

NO_ANSWER = "ended without an answer"
NONSENSE = "answered nonsense"


def answering(text):
    return f"cat >/dev/null; printf '{text}'"


FAILURES = {
    "exits-0": ("exit 0", NO_ANSWER),
    "reads-then-exits-0": ("cat >/dev/null", NO_ANSWER),
    "killed": ("kill -9 $$", NO_ANSWER),
    "killed-mid-answer": (answering(r"krx-gate 1\npa") + "; kill -9 $$", NONSENSE),
    "no-header": (answering(r"pass\n"), NONSENSE),
    "other-version": (answering(r"krx-gate 2\npass\n"), NONSENSE),
    "no-verdict": (answering(r"krx-gate 1\ndata-import jiffies\n"), NONSENSE),
    "no-final-newline": (answering(r"krx-gate 1\npass"), NONSENSE),
    "longer-word": (answering(r"krx-gate 1\npassed\n"), NONSENSE),
    "pass-then-more": (answering(r"krx-gate 1\npass\nrefuse a b\n"), NONSENSE),
    "refusal-then-pass": (answering(r"krx-gate 1\nrefuse a b\npass\n"), NONSENSE),
    "nul": (answering(r"krx-gate 1\npass\0\n"), NONSENSE),
    "escape-in-detail": (answering(r"krx-gate 1\nrefuse a \033[2J\n"), NONSENSE),
    "endless": ("exec yes pass", NONSENSE),
}


def assert_helper_failed(guest, how):
    result = load(guest, "sound")
    assert result.status == errno.EPERM
    assert f"refused: helper-failed: /usr/sbin/krx-modtool {how};" in result.log
    assert verdict(guest) is None


@pytest.mark.parametrize("failure", FAILURES)
def test_failing_helper_admits_nothing(guest, failure):
    script, how = FAILURES[failure]
    replace_helper(guest, script)
    assert_helper_failed(guest, how)


def test_control_scripted_pass_admits(guest):
    replace_helper(guest, answering(r"krx-gate 1\ndata-import jiffies\npass\n"))
    assert load(guest, "broken").status == 0


def test_missing_helper(guest):
    guest.run("rm /usr/sbin/krx-modtool")
    assert_helper_failed(guest, "is missing")

    set_policy(guest, "audit")
    assert "would be refused: helper-failed" in load(guest, "sound").log
    assert verdict(guest)[0] == "audited"


def test_helper_that_is_no_program(guest):
    guest.run("echo text >/usr/sbin/krx-modtool")
    assert_helper_failed(guest, "could not be run")


def test_module_larger_than_the_pipe(guest):
    guest.run("(cat /sound.ko; head -c 3000000 /dev/zero) >/large.ko")
    assert load(guest, "large").status == 0
    guest.run("rmmod krx_sample_00")

    # It passes a module that it has not read, and its exit must not signal the loader.
    replace_helper(guest, r"printf 'krx-gate 1\npass\n'")
    assert load(guest, "large").status == errno.EPERM


def test_hung_helper_is_given_up_and_killed(start):
    with start("krx.deadline=1") as guest:
        for script in ("exec sleep 9999", answering(r"krx-gate 1\npass\n") + "; exec sleep 9999"):
            replace_helper(guest, script)
            assert_helper_failed(guest, "did not answer in time")
            guest.run("while pidof sleep; do usleep 10000; done", timeout=60)


def test_loader_can_be_killed_while_it_waits(guest):
    replace_helper(guest, "touch /asked; exec sleep 9999")
    guest.run("""
        call finit_module /sound.ko &
        until [ -e /asked ]; do usleep 10000; done
        kill $!
        while pidof call sleep; do usleep 10000; done
    """)
    assert verdict(guest) is None
    assert "did not answer in time" not in guest.log


def test_second_loader_of_a_file_outlives_the_first(guest):
    # The kernel has loaders of one file wait for the first one's result.
    replace_helper(guest, "mkdir /first && exec sleep 9999; exec /bin/real-helper $1")
    guest.run("""
        call finit_module /sound.ko & first=$!
        until [ -e /first ]; do usleep 10000; done
        call finit_module /sound.ko & second=$!
        until grep -qE "finit_module|idempotent" /proc/$second/wchan; do usleep 10000; done
        kill $first
        wait $second
    """)
    assert verdict(guest)[0] == "verified"
