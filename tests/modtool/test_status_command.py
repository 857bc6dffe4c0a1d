# SPDX-License-Identifier: GPL-2.0-only
"""`status`: each thing that can be wrong with a host, beside a host where nothing is."""

import pytest

from fake_host import KRX, STOCK, exception
from shipping import broken, sound

NEWER_STOCK = "6.12.10+deb12-amd64"


def test_a_protected_host(host, on_host):
    host.load("ext4", "signed", sound("ext4"))
    host.load("sound", "verified", sound())
    assert on_host("status").stdout == (
        "Host:       web1\n"
        "State:      protected\n"
        f"Running:    {KRX} (kR^X)\n"
        f"Next boot:  {KRX} (kR^X), guessed: it is the newest\n"
        "Mode:       enforce\n"
        "Backend:    sfi\n"
        "Violations: 0\n"
        "Refusals:   0\n"
        "Policy:     enforce, in force\n"
        f"Plugin:     no headers are installed for {KRX}\n"
    )


def without_plugin(host):
    host.write({f"/lib/modules/{KRX}/build/.config": 'CONFIG_CC_VERSION_TEXT="gcc 12"\n'})


@pytest.mark.parametrize(
    ("change", "state", "concern"),
    [
        (lambda host: host.set_gate(modules="audit\n"), "degraded", "mode is audit"),
        (lambda host: host.set_gate(modules="junk\n"), "degraded", "mode is unknown"),
        (lambda host: host.load("a", "audited", broken()), "degraded", "a is loaded without"),
        (lambda host: host.load("a", "unchecked", sound()), "degraded", "(unchecked)"),
        (lambda host: host.load("a", "novel", sound()), "degraded", "(novel)"),
        (lambda host: host.set_gate(violations="2\n"), "protected", "stopped 2 reads"),
        (lambda host: host.set_policy("mode = 1"), "protected", "policy.toml:2"),
        (lambda host: host.set_policy("lock = true"), "protected", "policy apply"),
        (lambda host: host.install_kernel(NEWER_STOCK, {}), "protected", NEWER_STOCK),
        (lambda host: host.path("/usr/sbin/krx-modtool").unlink(), "protected", "is missing"),
        (without_plugin, "protected", "install the plugin"),
    ],
)
def test_each_fault_is_one_concern(host, on_host, change, state, concern):
    change(host)
    status = on_host("status", "--json", status=1).json
    assert status["state"] == state
    (only,) = status["concerns"]
    assert concern in only


def test_a_stock_kernel_is_unprotected(image, on_host):
    image.boot(STOCK)
    status = on_host("status", "--json", status=1).json
    assert (status["state"], status["running"]["krx"]) == ("unprotected", False)
    assert status["next_boot"]["release"] == KRX


def test_an_exception_degrades_only_while_in_use(host, on_host):
    host.set_policy(exception(broken()))
    on_host("policy", "apply")
    assert on_host("status", "--json").json["state"] == "protected"
    host.load("broken", "excepted", broken())
    status = on_host("status", "--json", status=1).json
    assert (status["state"], status["exceptions"][0]["used_by"]) == ("degraded", ["broken"])


def test_grub_decides_the_next_boot(host, on_host):
    host.install_kernel(NEWER_STOCK, {})
    entries = [f"menuentry {name} {{\nlinux /vmlinuz-{name}\n}}\n" for name in [NEWER_STOCK, KRX]]
    host.write({"/boot/grub/grub.cfg": 'set default="1"\n' + "".join(entries)})
    expected = {"release": KRX, "krx": True, "source": "grub"}
    assert on_host("status", "--json").json["next_boot"] == expected
    host.write({"/boot/grub/grubenv": "next_entry=0\n"})
    assert on_host("status", "--json", status=1).json["next_boot"]["release"] == NEWER_STOCK


def test_fedora_lists_its_kernels_in_loader_entries(host, on_host):
    host.write({"/boot/grub2/grub.cfg": 'set default="${saved_entry}"\nblscfg\n'})
    for release in [KRX, NEWER_STOCK]:
        host.write({f"/boot/loader/entries/id-{release}.conf": f"linux /vmlinuz-{release}\n"})
    assert on_host("status", "--json", status=1).json["next_boot"]["release"] == NEWER_STOCK
    host.write({"/boot/grub2/grubenv": f"saved_entry=id-{KRX}\n"})
    assert on_host("status", "--json").json["next_boot"]["release"] == KRX


def test_the_compiler_that_an_image_names_is_never_run(image, on_host):
    image.write({"/cc": f"#!/bin/sh\ntouch {image.root}/ran\n"})
    image.path("/cc").chmod(0o755)
    headers = f"/lib/modules/{KRX}/build"
    image.write({f"{headers}/.config": f'CONFIG_CC_VERSION_TEXT="{image.root}/cc 12"\n'})
    image.write({f"{headers}/scripts/gcc-plugins/krx.so": ""})
    status = on_host("status", "--json").json
    assert (status["state"], status["toolchain"]["state"]) == ("offline", "untested")
    assert not image.path("/ran").exists()
