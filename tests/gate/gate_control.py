# SPDX-License-Identifier: GPL-2.0-only
"""The gate's interfaces in a guest."""

import hashlib
import shlex

POLICY = "/sys/kernel/krx/policy"


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def load(guest, name):
    """The result's status is finit_module()'s errno."""
    return guest.attempt(f"call finit_module /{name}.ko")


def verdict(guest, module="krx_sample_00"):
    """The state and hash of a loaded module, or None."""
    result = guest.attempt(f"cat /sys/module/{module}/krx")
    return tuple(result.output.split()) if result.status == 0 else None


def policy_text(mode, *lines):
    return "".join(f"{line}\n" for line in ["krx-policy 1", f"mode {mode}", *lines, "end"])


def write_policy(guest, text):
    return guest.attempt(f"printf %s {shlex.quote(text)} >/policy; cat /policy >{POLICY}")


def set_policy(guest, mode, *lines):
    result = write_policy(guest, policy_text(mode, *lines))
    assert result.status == 0, result


def replace_helper(guest, script):
    guest.run(f"""
        rm /usr/sbin/krx-modtool
        printf '#!/bin/sh\\n%s\\n' {shlex.quote(script)} >/usr/sbin/krx-modtool
        chmod +x /usr/sbin/krx-modtool
    """)
