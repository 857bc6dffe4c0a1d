# SPDX-License-Identifier: GPL-2.0-only
"""Every module that loads on Debian's cloud kernel loads on ours."""

import re

import pytest

from flavours import CLOUD, MEMORY_MIB, module_names
from harness.guest import boot
from harness.qemu import Machine

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("shared-fixtures")]

TIMEOUT = 3600
# They belong to options that configs/generic.config turns off.
LEFT_OUT = {"sev_guest", "tdx_guest", "tsm", "xen_pcifront"}


def load_all(guest, kernel):
    """Those that loaded, the functions that warned, and the verdicts of the crypto self-tests."""
    for name in sorted(module_names(kernel)):
        guest.attempt(f"modprobe {name}", TIMEOUT)
    loaded = set(guest.output("cut -d' ' -f1 /proc/modules").split())
    warnings = set(re.findall(r"WARNING: CPU: .* at \S+ (\w+)", guest.log))
    verdicts = guest.output("sed -n 's/^\\(driver\\|selftest\\) *: //p' /proc/crypto").split()
    return loaded, warnings, set(zip(verdicts[::2], verdicts[1::2], strict=True))


def implementations(verdicts):
    """Instances of templates come and go, with the timing of the self-tests that ask for them."""
    return {(driver, verdict) for driver, verdict in verdicts if "(" not in driver}


@pytest.fixture(scope="module")
def on_stock(stock):
    with boot(stock, Machine(memory_mib=MEMORY_MIB)) as guest:
        return load_all(guest, stock)


def test_all_are_built(stock):
    assert module_names(stock) - module_names(CLOUD) == LEFT_OUT
    assert len(CLOUD.modules) >= 1050


@pytest.mark.parametrize("backend", ["sfi", "pks"])
def test_all_load(on_stock, backend):
    expected, expected_warnings, expected_verdicts = on_stock
    assert len(expected) > 1000
    assert len(implementations(expected_verdicts)) > 100
    with boot(CLOUD, Machine(memory_mib=MEMORY_MIB, backend=backend)) as guest:
        loaded, warnings, verdicts = load_all(guest, CLOUD)
        assert expected - loaded <= LEFT_OUT
        assert warnings <= expected_warnings
        assert implementations(verdicts) == implementations(expected_verdicts)
        assert {verdict for _, verdict in verdicts - expected_verdicts} <= {"passed"}
        assert guest.violations() == 0
        assert guest.output("cat /sys/kernel/krx/wx_pages") == "0"
        assert not re.findall(r"alg: .*(?:failed|wrong).*", guest.log)
