# SPDX-License-Identifier: GPL-2.0-only
"""The units, the policy and the commands on a real kernel, with systemd as init."""

import json

import pytest

from fake_host import DEFAULT_POLICY, exception
from harness.host import ROOT, run
from shipping import compress, sha256
from systemd_guest import boot_systemd

# What each module is, and how it comes to be loaded.
SOUND_LISTED, BROKEN_LISTED, EXCEPTED_LISTED = "krx_sample_01", "krx_sample_02", "krx_sample_03"
DKMS_COLDPLUG, BROKEN_COLDPLUG = "krx_sample_04", "krx_sample_05"
SOUND_BY_HAND, BROKEN_BY_HAND = "krx_sample_06", "krx_sample_07"
AT_BOOT = [SOUND_LISTED, BROKEN_LISTED, EXCEPTED_LISTED, DKMS_COLDPLUG, BROKEN_COLDPLUG]
HOST_BRIDGE = "pci:v00008086d00001237*"
DROP_IN = "/etc/krx/policy.d/test.toml"


def build_modules(kernel):
    modules = {}
    for name in [*AT_BOOT, SOUND_BY_HAND, BROKEN_BY_HAND]:
        is_sound = name in [SOUND_LISTED, SOUND_BY_HAND]
        built = kernel.build_module(ROOT / "tests/gate/sample", plugin=is_sound)
        modules[name] = built.read_bytes().replace(b"krx_sample_00", name.encode())
    return modules


def host_files(kernel, settings=""):
    modules = build_modules(kernel)
    driver = compress("xz", modules.pop(DKMS_COLDPLUG))
    installed = f"lib/modules/{kernel.release}"
    exceptions = exception(modules[EXCEPTED_LISTED]) + exception("demo")
    return {
        **{f"{installed}/extra/{name}.ko": module for name, module in modules.items()},
        f"{installed}/updates/dkms/{DKMS_COLDPLUG}.ko.xz": driver,
        f"var/lib/dkms/demo/1/{kernel.release}/x86_64/module/{DKMS_COLDPLUG}.ko.xz": driver,
        "etc/modules-load.d/test.conf": f"{SOUND_LISTED}\n{BROKEN_LISTED}\n{EXCEPTED_LISTED}\n",
        "etc/modprobe.d/test.conf": "".join(
            f"alias {HOST_BRIDGE} {name}\n" for name in [DKMS_COLDPLUG, BROKEN_COLDPLUG]
        ),
        "etc/krx/policy.toml": f"version = 1\n{settings}\n{exceptions}",
    }


@pytest.fixture(scope="module")
def signed(protected_kernel, tmp_path_factory):
    """A broken module, signed as DKMS would: with a key of the machine's own."""
    directory = tmp_path_factory.mktemp("signed")
    key, module = directory / "key.pem", directory / "module.ko"
    module.write_bytes(build_modules(protected_kernel)[BROKEN_BY_HAND])
    run("openssl", "req", "-x509", "-nodes", "-subj", "/CN=dkms", "-keyout", key, "-out", key)
    run(protected_kernel.tree / "scripts/sign-file", "sha256", key, key, module)
    return {"signed.ko": module.read_bytes()}


@pytest.fixture(scope="module")
def booted(protected_kernel, signed):
    with boot_systemd(protected_kernel, host_files(protected_kernel) | signed) as guest:
        yield guest


@pytest.fixture
def guest(booted):
    yield booted
    booted.run(f"""
        for name in $(grep -o '^krx_sample_0[6-9]' /proc/modules); do rmmod $name; done
        rm -rf {DROP_IN} /var/lib/dkms/demo/2
        krx-modtool policy apply
    """)


def states(guest):
    lines = guest.attempt("cd /sys/module; grep -Hs . krx_*/krx").output.splitlines()
    return dict(line.split()[0].split("/krx:") for line in lines)


def events(guest, name):
    lines = guest.output(f"journalctl --sync; journalctl -o json KRX_EVENT={name}").splitlines()
    return [json.loads(line) for line in lines]


def write_drop_in(guest, text):
    guest.run(f"cat >{DROP_IN} <<'END'\nversion = 1\n{text}\nEND")


def status(guest):
    return json.loads(guest.attempt("krx-modtool status --json").output)


def test_the_policy_is_in_force_before_the_first_module(guest):
    assert states(guest) == {
        SOUND_LISTED: "verified",
        EXCEPTED_LISTED: "excepted",
        DKMS_COLDPLUG: "excepted",
    }
    for name in [BROKEN_LISTED, BROKEN_COLDPLUG]:
        assert f"krx: module {name} refused: unchecked-read" in guest.log
    first = events(guest, "policy-applied")[0]
    assert (first["KRX_MODE"], first["KRX_HASHES"], first["PRIORITY"]) == ("enforce", "2", "5")


def test_without_the_unit_no_exception_holds(protected_kernel):
    masked = {"etc/systemd/system/krx-policy.service": ""}
    with boot_systemd(protected_kernel, host_files(protected_kernel) | masked) as guest:
        assert states(guest) == {SOUND_LISTED: "verified"}
        assert status(guest)["policy"]["in_force"] is False


@pytest.mark.parametrize("load", ["modprobe {}", "insmod /lib/modules/*/extra/{}.ko"])
def test_the_log_of_a_refusal_leads_to_its_explanation(guest, load):
    assert "kmod version" in guest.output(f"{load.split()[0]} --version")
    guest.run(load.format(SOUND_BY_HAND))
    refusal = guest.attempt(load.format(BROKEN_BY_HAND))
    assert "Operation not permitted" in refusal.output
    explanation = guest.attempt(refusal.log.split("; run '")[1].split("'")[0])
    assert (explanation.status, "\n=> " in explanation.output) == (1, True)


def test_the_kernel_and_the_policy_agree_on_hash_and_expiry(guest, protected_kernel):
    module = build_modules(protected_kernel)[BROKEN_BY_HAND]
    write_drop_in(guest, exception(module, "expires = 2001-01-01"))
    guest.run("systemctl reload krx-policy")
    assert "refused: unchecked-read" in guest.attempt("insmod /signed.ko").log

    write_drop_in(guest, exception(module, "expires = 2200-01-01"))
    guest.run("systemctl reload krx-policy; insmod /signed.ko")
    assert guest.output(f"cat /sys/module/{BROKEN_BY_HAND}/krx") == f"excepted {sha256(module)}"


def test_audit_mode_loads_and_degrades(guest):
    write_drop_in(guest, 'mode = "audit"')
    log = guest.run(f"systemctl reload krx-policy; modprobe {BROKEN_BY_HAND}").log
    assert "would be refused" in log
    now = status(guest)
    assert (now["running"]["mode"], now["unprotected_modules"][-1]["state"]) == ("audit", "audited")


def test_a_mistake_leaves_the_policy_in_force(guest):
    before = guest.output("cat /sys/kernel/krx/policy")
    write_drop_in(guest, 'mode = "off"\nlok = true')
    assert guest.attempt("systemctl reload krx-policy").status != 0
    assert guest.output("cat /sys/kernel/krx/policy") == before
    event = events(guest, "policy-refused")[-1]
    assert (event["KRX_FILE"], event["KRX_LINE"]) == (DROP_IN, "3")


def test_depmod_renews_a_dkms_exception(guest):
    assert guest.attempt(f"modprobe {BROKEN_BY_HAND}").status != 0
    guest.run(f"""
        built=/var/lib/dkms/demo/2/$(uname -r)/x86_64/module
        mkdir -p $built
        cp /signed.ko $built/{BROKEN_BY_HAND}.ko
        depmod
        until [ $(grep -c allow /sys/kernel/krx/policy) = 3 ]; do sleep 0.2; done
        modprobe {BROKEN_BY_HAND}
    """)
    assert len(json.loads(guest.output("cat /etc/krx/dkms-hashes.json"))["modules"]) == 2


def test_the_audit_service_works_inside_its_sandbox(guest):
    guest.run("systemctl is-active krx-audit.timer; systemctl start krx-audit")
    report = json.loads(guest.output("cat /var/lib/krx/audit.json"))
    assert report["summary"] == {"passed": 2, "excepted": 2, "refused": 3, "unverifiable": 0}
    metrics = guest.output("su nobody -c 'cat /var/lib/krx/krx.prom'")
    assert 'krx_host_state{state="degraded"} 1' in metrics
    assert events(guest, "audit-finished")[-1]["KRX_REFUSED"] == "3"
    failed = {event["KRX_MODULE"]: event for event in events(guest, "module-failed")}
    assert failed[DKMS_COLDPLUG]["KRX_PACKAGE"] == "demo/1"


def test_an_ordinary_user_can_audit_but_not_apply(guest):
    audit = guest.attempt("su nobody -c '/usr/sbin/krx-modtool audit --json'")
    host = json.loads(audit.output)["status"]
    assert (audit.status, host["state"], host["running"]["backend"]) == (1, "degraded", "sfi")
    assert [item["used_by"] for item in host["exceptions"]] == [[EXCEPTED_LISTED], [DKMS_COLDPLUG]]
    apply = guest.attempt("su nobody -c '/usr/sbin/krx-modtool policy apply'")
    assert (apply.status, "it takes root" in apply.output) == (2, True)


def test_systemd_finds_no_fault_in_the_units(guest):
    assert guest.output("systemctl list-units --failed --no-legend 'krx-*'") == ""
    complaints = guest.output("journalctl --sync; journalctl -o cat _PID=1") + guest.log
    assert "ordering cycle" not in complaints
    assert "/krx-" not in complaints


@pytest.mark.long
def test_a_lock_holds_from_the_boot(protected_kernel):
    with boot_systemd(protected_kernel, host_files(protected_kernel, "lock = true")) as guest:
        guest.run("systemctl restart krx-policy")
        write_drop_in(guest, 'mode = "off"')
        assert "locked" in guest.attempt("krx-modtool policy apply").output
        direct = guest.attempt(f"echo -n '{DEFAULT_POLICY}' | dd of=/sys/kernel/krx/policy")
        assert "not permitted" in direct.output
        assert guest.attempt(f"modprobe {BROKEN_BY_HAND}").status != 0
        assert "locked, so reboot" in status(guest)["concerns"][-1]


@pytest.mark.long
def test_a_mistake_at_boot_fails_closed_and_the_boot_goes_on(protected_kernel):
    with boot_systemd(protected_kernel, host_files(protected_kernel, "mode = off")) as guest:
        assert states(guest) == {SOUND_LISTED: "verified"}
        assert guest.output("systemctl is-failed krx-policy") == "failed"


@pytest.mark.long
def test_an_unprotected_kernel_loads_everything_and_says_so(control_kernel):
    with boot_systemd(control_kernel, host_files(control_kernel)) as guest:
        assert sorted(guest.output("cut -d' ' -f1 /proc/modules").split()) == AT_BOOT
        guest.run("systemctl start krx-audit")
        assert 'krx_host_state{state="unprotected"} 1' in guest.output("cat /var/lib/krx/krx.prom")
        assert guest.output("systemctl list-units --failed --no-legend 'krx-*'") == ""


def test_policy_lock_ends_all_change(booted):
    """The last to use the shared guest, which cannot be put back."""
    booted.run("krx-modtool policy lock --journal")
    assert events(booted, "policy-locked")[0]["KRX_LOCKED"] == "1"
    write_drop_in(booted, 'mode = "off"')
    assert booted.attempt("krx-modtool policy apply").status == 2
    assert booted.attempt(f"modprobe {BROKEN_BY_HAND}").status != 0
    booted.run(f"rm {DROP_IN}")
