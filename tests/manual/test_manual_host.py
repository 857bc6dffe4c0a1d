# SPDX-License-Identifier: GPL-2.0-only
"""The admin's pages, on one host from its stock kernel to `cloud` and back. The order matters."""

import json
import re

import pytest

from debian_host import assert_runs_krx, assert_runs_stock
from harness.manual import block, quoted
from harness.qemu import OVMF_VARS
from host import PLAIN, fresh_host

pytestmark = pytest.mark.long

SOURCE = block("install", "sources.list.d")
PREFLIGHT = block("install", "apt install krx-modtool")
INSTALL = block("install", "apt install linux-image")
ENFORCE = block("install", "systemctl reload")
SECURE_BOOT = block("install", "mokutil --import")
BY_HAND = block("drivers", "M=$PWD")
ZFS = block("drivers", "zfs.toml")
POLICY = block("policy", "[[exception]]")
DIVERSITY = block("policy", "min_entropy_bits")
APPLY = block("policy", "policy check")
REPORT = block("fleet", "krx-modtool report")
METRICS = block("fleet", "node-exporter")
EVENTS = block("fleet", "KRX_EVENT")
OOPS = block("debugging", "journalctl")
DUMP = block("debugging", "kdump-tools")


def krx_release(admin):
    return admin.run("ls /lib/modules | grep krx")


@pytest.fixture(scope="module")
def admin():
    with fresh_host("admin") as booted:
        yield booted


def test_preflight(admin):
    assert "file:/srv/krx" in admin.run(SOURCE.text)
    assert "(stock)" in admin.run(PREFLIGHT.text)


def test_install(admin):
    install, status, reboot = INSTALL.commands
    admin.run(install)
    assert krx_release(admin) in admin.attempt(status).output
    admin.reboot(reboot)
    assert_runs_krx(admin.guest, krx_release(admin))
    admin.run(f"{quoted('install', 'krx-modtool audit')}; {status}")


def test_drivers(admin):
    script = BY_HAND.text.replace("RELEASE", krx_release(admin))
    admin.run(f"cd sound\n{script}")
    assert "my-driver: read 42" in admin.attempt("insmod sound/my-driver.ko; rmmod my_driver").log

    assert "load_word+0x4: unchecked-read" in admin.attempt(f"cd unchecked\n{script}").output
    admin.run("install -D -t /lib/modules/$(uname -r)/extra unchecked/my-driver.ko; depmod")
    assert "krx: module my_driver refused" in admin.attempt("modprobe my_driver").log
    explain = quoted("drivers", "krx-modtool explain MODULE").replace("MODULE", "my_driver")
    assert "(%rdi)" in admin.attempt(explain).output
    assert "refused" in admin.run(quoted("fleet", "journalctl -k -g '^krx: module'"))
    admin.run(quoted("drivers", "update-krx-plugin"))


def test_report(admin):
    admin.run(quoted("fleet", "systemctl start krx-audit"))
    admin.run("""
        ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519; cat .ssh/*.pub >>.ssh/authorized_keys
        echo "localhost $(cat /etc/ssh/ssh_host_ed25519_key.pub)" >.ssh/known_hosts
        echo localhost >hosts
    """)
    report = admin.attempt(REPORT.text)
    assert (report.status, "my_driver" in report.output) == (1, True)
    admin.run("grep -q my_driver fleet.html")


def test_events(admin):
    events = [json.loads(line) for line in admin.run(EVENTS.text).splitlines()]
    assert {event["KRX_MODULE"] for event in events} == {"my_driver"}


def test_metrics(admin):
    admin.run("apt install --no-install-recommends curl prometheus-node-exporter")
    scrape = "curl --silent --retry 30 --retry-connrefused localhost:9100/metrics | grep ^krx_"
    assert admin.attempt(scrape).output == ""
    admin.run(METRICS.text)
    assert "krx_refusals_total 1" in admin.run(scrape)
    admin.run("systemctl disable --now prometheus-node-exporter; rm /var/lib/prometheus/*/krx.prom")
    admin.run("rm -r /lib/modules/$(uname -r)/extra; depmod")


def test_policy(admin):
    admin.write("/etc/krx/policy.toml", 'version = 1\nmode = "audit"\n')
    admin.run(APPLY.text)
    assert admin.run("cat /sys/kernel/krx/modules") == "audit"

    admin.write("/etc/krx/policy.toml", POLICY.text)
    admin.write("/etc/krx/policy.d/zfs.toml", ZFS.text)
    admin.write("/etc/krx/policy.d/diversity.toml", DIVERSITY.text)
    admin.run(f"runuser -u nobody -- {APPLY.commands[0]}")
    admin.run(ENFORCE.text)
    assert admin.run("cat /sys/kernel/krx/modules") == "enforce"
    below = quoted("policy", "krx-modtool check --below-bits 30 FILE")
    assert "load_word" in admin.attempt(below.replace("FILE", "sound/my-driver.ko")).output

    admin.run("rm /etc/krx/policy.d/*; krx-modtool policy apply")
    admin.run(quoted("policy", "krx-modtool policy refresh"))
    assert "locked until reboot" in admin.run(quoted("policy", "krx-modtool policy lock"))


def test_oops(admin):
    assert admin.attempt("insmod sound/my-driver.ko code=1").violations == 1
    admin.run(DUMP.commands[0])
    admin.reboot()
    admin.run(OOPS.commands[0])
    assert re.search(r"do_one_initcall.*init/main\.c:\d+", admin.attempt(OOPS.commands[1]).output)


def test_dump(admin):
    address = admin.run("grep -w -m1 vfs_read /proc/kallsyms").split()[0]
    admin.run("kdump-config status; sync")
    admin.reboot("echo c >/proc/sysrq-trigger")
    stamp = admin.run("cd /var/crash; ls -d [0-9]*")
    stacks, one = (command.replace("TIME", stamp) for command in DUMP.commands[1:])
    assert "drivers/tty/sysrq.c" in admin.run(stacks)
    assert "fs/read_write.c" in admin.run(re.sub("ffffffff[0-9a-f]{8}", address, one))


def test_way_back(admin):
    admin.run(f"{quoted('install', 'apt-mark manual')} linux-image-{krx_release(admin)}")
    submenu = "Advanced options for Debian GNU/Linux"
    entry = f"{submenu}>Debian GNU/Linux, with Linux {PLAIN.stock_release}"
    admin.run(f"sed -i 's|^GRUB_DEFAULT=.*|GRUB_DEFAULT=\"{entry}\"|' /etc/default/grub")
    admin.run(quoted("install", "update-grub"))
    admin.reboot()
    assert_runs_stock(admin.guest, PLAIN.stock_release)
    admin.run(quoted("install", "apt purge '~nkrx'"))
    theirs = "-path '*/apt' -prune -o -path /var/lib/kdump -prune"
    assert admin.run(f"find /boot /etc /usr /var/lib {theirs} -o -name '*krx*' -print") == ""


def test_secure_boot():
    *enrol, request, reboot, sign = SECURE_BOOT.commands
    with fresh_host("secure-boot", OVMF_VARS.with_name("OVMF_VARS_4M.ms.fd")) as admin:
        admin.run(SOURCE.text)
        assert "because Secure Boot is on" in admin.run("apt install linux-image-krx-cloud")
        admin.run("\n".join([*enrol, f"printf 'x\\nx\\n' | {request}"]))
        keys = {
            "Press any key": ["spc"],
            "Enroll MOK": ["down", "ret"],
            "View key 0": ["down", "ret"],
            "Enroll the key(s)?": ["down", "ret"],
            "Password": ["x", "ret"],
            "Reboot": ["ret"],
        }
        admin.reboot(reboot, keys)
        assert_runs_stock(admin.guest, PLAIN.stock_release)

        admin.run(sign.replace("RELEASE", krx_release(admin)))
        admin.reboot()
        assert_runs_krx(admin.guest, krx_release(admin))
        assert admin.run("mokutil --sb-state") == "SecureBoot enabled"
