# SPDX-License-Identifier: GPL-2.0-only
"""`audit` and `explain` on fake roots."""

import json
import os
import re

import pytest

from fake_host import KRX, STOCK, exception
from harness.host import ROOT, run, tool
from shipping import CHECKED_READ, assemble, broken, compress, cpio, rpm, sha256, sound

MODULES = f"/lib/modules/{KRX}"


@pytest.fixture
def audit(on_host):
    return lambda *arguments, status=0: on_host("audit", "--json", *arguments, status=status).json


def verdicts(report):
    return {module["name"]: module["verdict"] for module in report["modules"]}


def test_a_sound_host_lists_its_modules_only_on_request(host, audit):
    host.load("ext4", "signed", sound("ext4"))
    report = audit()
    assert (report["summary"]["passed"], report["modules"]) == (1, [])
    assert audit("--all")["modules"][0]["loaded"] == "signed"


def test_a_refusal_says_which_why_and_what_to_do(host, on_host):
    host.install_dkms("acpi-call/1.2", "acpi_call", broken())
    assert on_host("audit", status=1).stdout == (
        f"{MODULES}/updates/dkms/acpi_call.ko.xz: refused\n"
        "  why:      unchecked-read: entry+0x0\n"
        "  package:  acpi-call/1.2 (dkms)\n"
        "  fix:      it was built without the plugin; "
        f"run 'dkms build --force acpi-call/1.2 -k {KRX}', "
        f"then 'dkms install --force acpi-call/1.2 -k {KRX}'\n"
        "\n"
        "Host:       web1 (protected)\n"
        f"Kernel:     {KRX} (kR^X)\n"
        "Result:     2 modules: 1 passed, 1 refused\n"
    )


def test_a_module_that_the_plugin_has_seen_needs_more_than_a_rebuild(host, audit):
    host.install_dkms("a/1", "a", assemble(f"mov (%rsi), %rcx; {CHECKED_READ}"))
    assert "its source needs a change" in audit(status=1)["modules"][0]["advice"]


def test_an_exception_holds_until_it_expires(host, audit):
    host.install_dkms("zfs/2.2", "zfs", broken())
    host.set_policy(exception("zfs", "expires = 9999-01-01"))
    assert verdicts(audit()) == {"zfs": "excepted"}
    host.set_policy(exception("zfs", "expires = 2001-01-01"))
    (module,) = audit(status=1)["modules"]
    assert "policy.toml:2 expired 2001-01-01T00:00:00Z" in module["advice"]


def test_a_file_that_only_has_a_drivers_name_is_not_that_driver(host, audit):
    host.install_dkms("zfs/2.2", "zfs", broken())
    host.set_policy(exception("zfs"))
    host.write({f"{MODULES}/updates/dkms/zfs.ko.xz": broken("impostor")})
    (module,) = audit(status=1)["modules"]
    assert (module["verdict"], module["owner"]) == ("refused", None)


def test_a_loaded_module_without_a_file_counts(host, audit):
    host.load("gone", "audited", broken())
    assert audit(status=1)["status"]["state"] == "degraded"


def test_a_stale_initramfs_is_found(host, audit):
    copies = {f"usr{MODULES}/kernel/ext4.ko": broken("ext4")}
    host.write({f"/boot/initrd.img-{KRX}": compress("zstd", cpio(copies))})
    (module,) = audit(status=1)["modules"]
    assert (module["path"], module["member"]) == (f"/boot/initrd.img-{KRX}", *copies)
    assert "rebuild the initramfs" in module["advice"]


def test_what_cannot_be_read_is_never_passed_over(host, audit):
    host.write({f"{MODULES}/empty.ko": "", f"/boot/initramfs-{KRX}.img": cpio({"a": b""})[:50]})
    host.path(f"{MODULES}/dangling.ko").symlink_to("/nowhere")
    host.path(f"{MODULES}/loop").symlink_to(".")
    os.mkfifo(host.path(f"{MODULES}/pipe.ko"))
    report = audit(status=2)
    assert verdicts(report) == dict.fromkeys(["dangling", "empty", "pipe"], "unverifiable")
    assert "cut off" in report["problems"][0]["error"]


def test_a_policy_with_a_mistake_excepts_nothing(host, audit):
    host.write({f"{MODULES}/a.ko": broken()})
    host.set_policy(exception(broken()), "typo = 1")
    assert verdicts(audit(status=2)) == {"a": "refused"}


def test_an_images_absolute_links_stay_inside_it(image, audit):
    image.write({"/opt/vendor/a.ko": broken(), "/usr/src/headers/not_installed.ko": broken()})
    image.path(f"{MODULES}/weak-updates").symlink_to("/opt/vendor")
    image.path(f"{MODULES}/build").symlink_to("/usr/src/headers")
    assert verdicts(audit(status=1)) == {"a": "refused"}


def test_a_function_that_is_read_as_data_is_foreseen(host, audit):
    host.write({f"{MODULES}/a.ko": assemble("mov victim(%rip), %rax; ret")})
    host.write({"/proc/kallsyms": "0000000000000000 D victim\n"})
    audit()
    host.write({"/proc/kallsyms": "0000000000000000 T victim\n"})
    assert audit(status=1)["modules"][0]["rules"] == ["import-is-code"]


def test_a_preflight_judges_only_third_party_modules(image, audit):
    image.install_kernel(STOCK, {"ext4": broken("ext4")})
    image.boot(STOCK)
    assert audit()["summary"]["passed"] == 0

    image.install_dkms("plain/1", "plain", broken("plain"), STOCK)
    image.install_dkms("zfs/2.2", "zfs", broken("zfs"), STOCK)
    image.write({"/usr/src/zfs-2.2/icp/aes.S": "", "/usr/src/zfs-2.2/main.c": ""})
    image.path("/var/lib/dkms/zfs/2.2/source").symlink_to("/usr/src/zfs-2.2")
    image.write({f"/lib/modules/{STOCK}/kernel/vendor.ko": broken("vendor")})
    image.write(
        {"/var/lib/dpkg/info/blob:amd64.list": f"/usr/lib/modules/{STOCK}/kernel/vendor.ko"}
    )
    advice = {module["name"]: module["advice"] for module in audit(status=1)["modules"]}
    assert sorted(advice) == ["plain", "vendor", "zfs"]
    assert advice["plain"].startswith("DKMS rebuilds it")
    assert "cannot reach icp/aes.S;" in advice["zfs"]
    assert "supplier of blob " in advice["vendor"]
    assert audit("--kernel", KRX)["summary"]["passed"] == 1


def test_prebuilt_objects_in_a_dkms_package_are_named(image, audit):
    image.install_kernel(STOCK, {})
    image.boot(STOCK)
    image.install_dkms("gpu/1", "gpu", broken("gpu"), STOCK)
    image.write({"/usr/src/gpu-1/core.o_binary": "", "/usr/src/gpu-1/start.S": ""})
    image.path("/var/lib/dkms/gpu/1/source").symlink_to("/usr/src/gpu-1")
    (module,) = audit(status=1)["modules"]
    assert "prebuilt objects, which the plugin cannot reach: core.o_binary;" in module["advice"]


def test_rpm_knows_the_owner(host, audit):
    files = {f"usr{MODULES}/extra/a.ko": broken()}
    host.write({f"{MODULES}/extra/a.ko": broken(), "/a.rpm": rpm(files, "w9.gzdio")})
    database = f"--dbpath={host.path('/var/lib/rpm')}"
    run(tool("rpm", "rpm"), database, "--install", "--justdb", "--nodeps", host.path("/a.rpm"))
    assert audit(status=1)["modules"][0]["owner"] == {"manager": "rpm", "package": "kmod-demo"}


def test_wrong_places_are_named(modtool, on_host, tmp_path):
    assert f"these are: {KRX}" in on_host("audit", "--kernel", "../..", status=2).stderr
    assert "no kernel" in modtool("audit", "--root", tmp_path, status=2).stderr
    assert "No such file" in modtool("audit", "--root", tmp_path / "x", status=2).stderr


def test_one_output_that_fails_does_not_cost_the_other(host, on_host, tmp_path):
    done = on_host("audit", "--output", tmp_path / "no/a", "--metrics", tmp_path / "m", status=2)
    assert "cannot write" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    shown = on_host("audit", "--json", "--output", tmp_path / "m").json
    assert json.loads((tmp_path / "m").read_text()) == shown


def test_a_name_cannot_forge_a_journal_field(host, audit):
    host.write({f"{MODULES}/a\nPRIORITY=0.ko": broken()})
    host.load("b", "audited", broken())
    with host.journal() as events:
        audit("--journal", status=1)
    failed, unprotected, finished = events
    assert (failed["KRX_MODULE"], failed["PRIORITY"]) == (r"a\nPRIORITY=0", "4")
    assert (failed["KRX_RULE"], failed["KRX_SHA256"]) == ("unchecked-read", sha256(broken()))
    assert (unprotected["KRX_MODULE"], unprotected["KRX_MODULE_STATE"]) == ("b", "audited")
    assert (finished["KRX_STATE"], finished["KRX_REFUSED"]) == ("degraded", "1")
    catalog = (ROOT / "systemd/krx.catalog").read_text()
    assert all(f"-- {event['MESSAGE_ID']}\n" in catalog for event in events)


def test_explain_finds_a_module_by_the_name_that_the_kernel_logs(host, on_host):
    host.install_dkms("demo/1", "my-driver", broken())
    text = on_host("explain", "my_driver", status=1).stdout
    assert re.search(r"^=> +0: +48 8b 07 +mov +\(%rdi\),%rax$", text, re.MULTILINE)
    for part in [sha256(broken()), "demo/1 (dkms)", "dkms build", "Rule:       unchecked-read"]:
        assert part in text
    assert "helper-failed" in on_host("explain", "ext4").stdout
    assert "neither a rule nor a module" in on_host("explain", "nothing", status=2).stderr


def test_explain_takes_a_file_where_no_kernel_is_installed(modtool, tmp_path):
    (tmp_path / "a.ko").write_bytes(assemble("mov (%rax), %rax; " * 5 + "ret"))
    arguments = ["explain", "--root", tmp_path, tmp_path / "a.ko"]
    text = modtool(*arguments, "--limit=2", status=1).stdout
    assert (text.count("=>"), "3 findings not shown" in text) == (2, True)
    assert "=>" not in modtool(*arguments, "--function=other", status=1).stdout


def test_explain_knows_every_rule_of_the_contract_and_the_gate(modtool):
    findings = (ROOT / "docs/contract.md").read_text().split("\n## Findings")[1].split("\n## ")[0]
    rules = re.findall(r"^\| `([a-z-]+)` \|", findings, re.MULTILINE)
    assert "unchecked-read" in rules
    for rule in [*rules, "helper-failed", "import-is-code", "unverifiable"]:
        assert modtool("explain", rule).stdout.startswith(f"Rule:       {rule}\nMeaning:")
