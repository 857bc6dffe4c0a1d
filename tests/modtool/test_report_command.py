# SPDX-License-Identifier: GPL-2.0-only
"""`report`: many audits in, one table or page out."""

import json
import os

import pytest

from fake_host import KRX, STOCK, FakeHost
from harness.host import tool
from shipping import broken, sound

MARKUP = "<img src=x onerror=document.title='owned'>&amp;\"'"


@pytest.fixture(scope="module")
def audits(modtool, tmp_path_factory):
    """A real audit of a host in each state."""
    hosts = {name: FakeHost(tmp_path_factory.mktemp(name), name) for name in ["ok", "bad", "old"]}
    for name, release in [("ok", KRX), ("bad", KRX), ("old", STOCK)]:
        hosts[name].install_kernel(release, {"ext4": sound()})
        hosts[name].boot(release)
    hosts["bad"].install_dkms("zfs/2.2", "zfs", broken())
    hosts["bad"].write({f"/lib/modules/{KRX}/{MARKUP}.ko": broken()})
    hosts["bad"].load("gone", "audited", broken("gone"))
    return {
        name: modtool("audit", "--json", "--root", host.root, status=int(name == "bad")).json
        for name, host in hosts.items()
    }


def save(directory, audits):
    for number, audit in enumerate(audits):
        (directory / f"{number}.json").write_text(json.dumps(audit))
    return directory


def test_the_worst_host_and_the_commonest_module_come_first(modtool, audits, tmp_path):
    other = audits["bad"] | {"host": "bad2", "modules": audits["bad"]["modules"][1:]}
    fleet = modtool("report", "--json", save(tmp_path, [*audits.values(), other]), status=1).json
    assert [host["host"] for host in fleet["hosts"]] == ["old", "bad", "bad2", "ok"]
    assert [
        (module["name"], module["verdict"], len(module["hosts"])) for module in fleet["modules"]
    ] == [
        ("gone", "audited", 2),
        ("zfs", "refused", 2),
        (MARKUP, "refused", 1),
    ]
    table = modtool("report", tmp_path, status=1).stdout
    assert table.endswith("\n4 hosts: 2 degraded, 1 protected, 1 unprotected\n")


def test_only_a_hosts_newest_audit_counts(modtool, audits, tmp_path):
    earlier = audits["bad"] | {"host": "ok", "time": "2001-01-01T00:00:00Z"}
    for order in [(earlier, audits["ok"]), (audits["ok"], earlier)]:
        fleet = modtool("report", "--json", save(tmp_path, order)).json
        assert (fleet["states"], fleet["superseded"]) == ({"protected": 1}, 1)


def test_two_machines_of_one_name_are_two_hosts(modtool, host, on_host, tmp_path):
    for number in "12":
        host.write({"/etc/machine-id": number * 32})
        on_host("audit", "--output", tmp_path / f"{number}.json")
        assert number * 32 not in (tmp_path / f"{number}.json").read_text()
    assert modtool("report", "--json", tmp_path).json["states"] == {"protected": 2}


@pytest.mark.parametrize("time", ["2030-01-01 00:00:00Z", "2030-01-01T05:30:00.25+05:30"])
def test_a_time_may_be_in_any_zone(modtool, audits, tmp_path, time):
    fleet = modtool("report", "--json", save(tmp_path, [audits["ok"] | {"time": time}])).json
    assert fleet["hosts"][0]["audited"] == "2030-01-01T00:00:00Z"


def test_audits_may_be_joined_saved_again_or_newer(modtool, audits, tmp_path):
    expected = modtool("report", "--json", save(tmp_path, audits.values()), status=1).json
    documents = [audit | {"novelty": 1} for audit in audits.values()]
    for content in [
        "\r\n".join(map(json.dumps, documents)).encode("utf-8-sig"),
        json.dumps(documents, indent=1).encode("utf-16"),
    ]:
        (tmp_path / "all").write_bytes(content)
        assert modtool("report", "--json", tmp_path / "all", status=1).json == expected


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda audit: "", "holds no audit"),
        (lambda audit: json.dumps(audit)[:-9], "not JSON"),
        (lambda audit: "[" * 100_000, "not JSON"),
        (lambda audit: json.dumps(audit["status"]), "not an audit"),
        (lambda audit: json.dumps(audit | {"format_version": 2}), "version 2"),
        (lambda audit: json.dumps(audit | {"time": "today"}), "today"),
        (lambda audit: " " * (64 << 20) + json.dumps(audit), "larger than 64 MiB"),
    ],
)
def test_a_bad_file_is_shown_beside_the_good_ones(modtool, audits, tmp_path, spoil, cause):
    (save(tmp_path, [audits["ok"]]) / "x.json").write_text(spoil(audits["old"]))
    fleet = modtool("report", "--json", "--html", tmp_path / "page", tmp_path, status=2).json
    assert fleet["states"] == {"protected": 1}
    assert cause in fleet["unreadable"][0]["error"]
    assert "x.json" in (tmp_path / "page").read_text()


def test_no_audit_leaves_the_old_page(modtool, tmp_path):
    (tmp_path / "page").write_text("old")
    assert "no *.json" in modtool("report", "--html", tmp_path / "page", tmp_path, status=2).stderr
    assert (tmp_path / "page").read_text() == "old"


def test_no_field_can_carry_markup_or_an_escape(modtool, audits, tmp_path):
    def tainted(value, key=""):
        if isinstance(value, dict):
            return {key: tainted(inner, key) for key, inner in value.items()}
        if isinstance(value, list):
            return [*map(tainted, value)]
        is_free = isinstance(value, str) and key not in ["format", "time"]
        return f'{value}"><script>\x1b' if is_free else value

    modtool(
        "report", "--html", tmp_path / "page", save(tmp_path, [tainted(audits["bad"])]), status=1
    )
    page = (tmp_path / "page").read_text()
    assert (page.count("<script>"), page.count("\x1b")) == (1, 0)
    assert "&#60;script&#62;" in page


@pytest.fixture
def browser(tmp_path):
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium", "chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "window-size=1400,900"]
    flags += [f"user-data-dir={tmp_path}/profile", *(["no-sandbox"] if os.geteuid() == 0 else [])]
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = Service(tool("chromedriver", "chromium-driver"))
    with webdriver.Chrome(options=options, service=service) as driver:
        yield driver


@pytest.mark.long
def test_a_thousand_hosts_in_a_browser(modtool, audits, browser, tmp_path):
    kinds = ["bad", "old", *["ok"] * 8] * 100
    fleet = [audits[kind] | {"host": f"node{number}"} for number, kind in enumerate(kinds)]
    page = tmp_path / "fleet.html"
    modtool("report", "--html", page, save(tmp_path, fleet), status=1)
    browser.get(page.as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    def shown():
        return browser.execute_script(
            "return [...document.querySelectorAll('#hosts tbody tr')]"
            ".filter((row) => row.offsetHeight).map((row) => row.cells[0].textContent)"
        )

    assert browser.title == "kR^X fleet: 1000 hosts: 100 degraded, 800 protected, 100 unprotected"
    assert len(shown()) == 1000
    assert find("#modules td").text == MARKUP
    assert browser.find_elements("tag name", "img") == []
    browser.save_screenshot(str(tmp_path / "fleet.png"))

    find("#attention").click()
    assert len(shown()) == 200
    find("#filter").send_keys("ZFS node99")
    assert (shown(), find("#shown").text) == (["node990"], "1 of 1000 audits shown")
    find("#filter").send_keys("\b" * 10)
    find("#attention").click()
    find("#hosts th button").click()
    assert shown() == [audit["host"] for audit in fleet]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []

    # The control: without the escaping, the same name does run.
    raw = page.read_text().replace("&#60;", "<").replace("&#62;", ">")
    page.write_text(raw.replace("&#38;", "&"))
    browser.get(page.as_uri())
    assert browser.title == "owned"
