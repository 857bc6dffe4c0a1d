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


def offer(host, *releases, name="mirror_dists_stable_main_binary-amd64_Packages"):
    stanzas = [f"Package: linux-image-{release}\nVersion: 1\n" for release in releases]
    host.write({f"/var/lib/apt/lists/{name}": "\n".join(stanzas)})


def test_a_newer_kernel_in_apts_lists_is_a_warning(host, on_host):
    offer(host, "6.12.9+deb12-amd64", "6.12-amd64")
    assert on_host("status").stderr == ""
    offer(host, "6.12.100+deb12-amd64", NEWER_STOCK, name="security_Packages")
    warning = on_host("status").stderr
    assert "has Linux 6.12.100," in warning
    assert "kernel, 6.12.9;" in warning
    expected = {"ours": "6.12.9", "distribution": "6.12.100"}
    assert on_host("status", "--json").json["newer_kernel"] == expected


@pytest.mark.parametrize(
    "release", ["6.12.8+deb12-amd64", "6.12.10+krx1-amd64", "6.16.3+bpo-amd64", "6.12.\x1b[0m"]
)
def test_other_offers_are_no_warning(host, on_host, release):
    offer(host, release)
    assert on_host("status", "--json").json["newer_kernel"] is None


def test_a_newer_stock_kernel_counts_until_it_is_removed(host, on_host):
    release = "6.17.1-300.fc43.x86_64"
    host.install_kernel(release, {})
    assert on_host("status", "--json", status=1).json["newer_kernel"]["distribution"] == "6.17.1"
    host.path(f"/boot/vmlinuz-{release}").unlink()
    assert on_host("status", "--json").json["newer_kernel"] is None


def test_an_update_counts_once_it_runs(host, on_host):
    offer(host, NEWER_STOCK)
    host.install_kernel("6.12.10+krx1-amd64", {})
    assert on_host("status", "--json").json["newer_kernel"]["ours"] == "6.12.9"
    host.boot("6.12.10+krx1-amd64")
    assert on_host("status", "--json").json["newer_kernel"] is None


def test_an_images_next_kernel_is_compared(image, on_host):
    offer(image, NEWER_STOCK)
    assert on_host("status", "--json").json["newer_kernel"]["distribution"] == "6.12.10"
