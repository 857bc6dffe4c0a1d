# SPDX-License-Identifier: GPL-2.0-only
"""`policy`: from the files in /etc/krx to the text that the kernel gets."""

import os
import shutil

from fake_host import DEFAULT_POLICY, KRX, STOCK, exception
from harness.host import ROOT
from shipping import broken, sha256


def kernel_text(*lines, mode="enforce"):
    return "\n".join(["krx-policy 1", f"mode {mode}", *lines, "end", ""])


def allow(module, expiry=0):
    return f"allow {sha256(module)} {expiry}"


def test_without_files_the_kernel_enforces(host, on_host):
    host.set_gate(policy=kernel_text(allow(broken()), mode="off"))
    on_host("policy", "apply")
    assert host.kernel_policy == DEFAULT_POLICY


def test_drop_ins_override_in_order_and_add_exceptions(host, on_host):
    dated = exception(broken(), "expires = 2030-01-01")
    host.set_policy('mode = "off"')
    host.write(
        {
            "/etc/krx/policy.d/20-b.toml": 'version = 1\nmode = "audit"',
            "/etc/krx/policy.d/10-a.toml": f'version = 1\nmode = "enforce"\n{dated}',
            "/etc/krx/policy.d/30-c.toml.dpkg-old": "junk",
            "/etc/krx/policy.d/40-d.conf": "junk",
        }
    )
    done = on_host("policy", "apply")
    assert host.kernel_policy == kernel_text(allow(broken(), 1893456000), mode="audit")
    assert "40-d.conf is ignored" in done.stderr
    assert "dpkg-old" not in done.stderr
    # The fake kernel still says "enforce", as a real one does under krx.modules=enforce.
    assert "command line overrides" in done.stderr


def test_a_mistake_names_its_place_and_changes_nothing(host, on_host):
    host.set_policy('mode = "off"')
    host.write({"/etc/krx/policy.d/a.toml": "version = 1\n\nlok = true\n"})
    for action in ["check", "apply", "refresh"]:
        assert (
            "/etc/krx/policy.d/a.toml:3: unknown key" in on_host("policy", action, status=1).stderr
        )
    assert host.kernel_policy == DEFAULT_POLICY


def test_a_file_that_cannot_be_read_is_a_mistake(host, on_host):
    host.path("/etc/krx").mkdir()
    host.path("/etc/krx/policy.toml").symlink_to("/gone")
    assert "cannot be read" in on_host("policy", "apply", status=1).stderr
    host.path("/etc/krx/policy.toml").unlink()
    os.mkfifo(host.path("/etc/krx/policy.toml"))
    assert "not a regular file" in on_host("policy", "apply", status=1).stderr


def test_lock_keeps_the_policy_in_force_and_not_the_files(host, on_host):
    host.set_gate(policy=kernel_text(allow(broken())))
    host.set_policy('mode = "off"')
    on_host("policy", "lock")
    assert "already locked" in on_host("policy", "lock").stdout
    assert "next boot" in on_host("policy", "apply", status=2).stderr
    assert host.kernel_policy == kernel_text(allow(broken()), "lock")


def test_an_initramfs_leaves_the_lock_to_the_root_file_system(host, on_host):
    host.set_policy('mode = "audit"', "lock = true")
    on_host("policy", "apply", "--no-lock")
    assert host.kernel_policy == kernel_text(mode="audit")


def test_a_locked_policy_can_be_applied_again_unchanged(host, on_host):
    host.set_policy("lock = true")
    on_host("policy", "apply")
    assert host.kernel_policy == kernel_text("lock")
    assert "already in force" in on_host("policy", "apply").stdout


def test_a_stock_kernel_takes_no_policy(image, on_host):
    image.boot(STOCK)
    on_host("policy", "check")
    assert "no kR^X kernel is running" in on_host("policy", "apply", status=2).stderr


def test_a_dkms_exception_follows_rebuilds(host, on_host):
    host.set_policy(exception("zfs"))
    host.install_dkms("other/1", "other", broken("other"))
    host.install_dkms("zfs/2.2", "zfs", broken("for_stock"), STOCK)
    assert "matches no built module" in on_host("policy", "check").stdout
    for build in [broken("first"), broken("second")]:
        host.install_dkms("zfs/2.2", "zfs", build)
        on_host("policy", "refresh")
        assert host.kernel_policy == kernel_text(allow(build))


def test_a_dkms_exception_may_name_a_version(host, on_host):
    host.install_dkms("zfs/2.2", "zfs", broken("old"))
    host.install_dkms("zfs/2.3", "zfs", broken("new"))
    host.set_policy(exception("zfs/2.2"))
    on_host("policy", "apply")
    assert host.kernel_policy == kernel_text(allow(broken("old")))


def test_stored_hashes_serve_before_var_is_mounted(host, on_host):
    host.install_dkms("zfs/2.2", "zfs", broken())
    host.set_policy(exception("zfs"))
    on_host("policy", "refresh")
    shutil.rmtree(host.path("/var"))
    host.boot(KRX)
    on_host("policy", "apply")
    assert host.kernel_policy == kernel_text(allow(broken()))

    host.write({"/etc/krx/dkms-hashes.json": '{"format_version": 2, "modules": []}'})
    assert "version 2 is unknown" in on_host("policy", "apply").stderr
    assert host.kernel_policy == DEFAULT_POLICY


def test_refresh_applies_nothing_unless_a_driver_needs_it(host, on_host):
    host.set_policy('mode = "off"', exception("zfs"))
    on_host("policy", "refresh")
    assert host.kernel_policy == DEFAULT_POLICY

    on_host("policy", "lock")
    host.install_dkms("zfs/2.2", "zfs", broken())
    assert "next boot" in on_host("policy", "refresh").stdout
    assert host.kernel_policy == kernel_text("lock")


def test_events_have_stable_fields(host, on_host):
    with host.journal() as events:
        host.set_policy(exception(broken()))
        on_host("policy", "apply", "--journal")
        on_host("policy", "lock", "--journal")
        host.set_policy("mode = 1")
        on_host("policy", "apply", "--journal", status=1)
    assert [{k: v for k, v in event.items() if k.startswith("KRX_")} for event in events] == [
        {
            "KRX_EVENT": "policy-applied",
            "KRX_MODE": "enforce",
            "KRX_HASHES": "1",
            "KRX_LOCKED": "0",
        },
        {"KRX_EVENT": "policy-locked", "KRX_MODE": "enforce", "KRX_HASHES": "1", "KRX_LOCKED": "1"},
        {"KRX_EVENT": "policy-refused", "KRX_FILE": "/etc/krx/policy.toml", "KRX_LINE": "2"},
    ]
    catalog = (ROOT / "systemd/krx.catalog").read_text()
    assert all(f"-- {event['MESSAGE_ID']}\n" in catalog for event in events)


def test_without_journald_the_event_goes_to_standard_error(host, on_host):
    assert "policy in force" in on_host("policy", "apply", "--journal").stderr


def test_the_example_is_a_policy(on_host, tmp_path):
    example = (ROOT / "krx-modtool/share/policy.toml").read_text()
    settings, marker, rest = example.partition("# [[exception]]")
    (tmp_path / "p.toml").write_text(settings + (marker + rest).replace("# ", ""))
    assert "dkms:zfs" in on_host("policy", "check", tmp_path / "p.toml").stdout
