# SPDX-License-Identifier: GPL-2.0-only
"""The metrics, and the alerts on them."""

import json
import re
import socket
import subprocess
import time
import urllib.parse
import urllib.request
from contextlib import ExitStack, suppress

import pytest

from fake_host import KRX, STOCK, exception
from harness.host import ROOT, run, tool
from shipping import broken

RULES = ROOT / "krx-modtool/share/krx.rules.yml"
ODD_NAME = 'a"} 0\n\\'


@pytest.fixture
def metrics(on_host, tmp_path):
    """Audit the host, and return each series with its value."""

    def take(status=0):
        on_host("audit", "--metrics", tmp_path / "krx.prom", status=status)
        lines = (tmp_path / "krx.prom").read_text().splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        assert len(samples) == len(dict(samples))
        return {series: int(value) for series, value in samples}

    return take


def test_a_protected_host(host, metrics, tmp_path):
    host.set_gate(refusals="3\n")
    samples = metrics()
    assert samples[f'krx_kernel_protected{{release="{KRX}",backend="sfi"}}'] == 1
    assert samples['krx_host_state{state="protected"}'] == 1
    assert samples["krx_refusals_total"] == 3
    assert (tmp_path / "krx.prom").stat().st_mode & 0o777 == 0o644


def test_a_stock_kernel_reports_no_counts_that_it_lacks(image, metrics):
    image.boot(STOCK)
    # Its modules are gone, as after an upgrade. That must not silence the metrics.
    samples = metrics(status=2)
    assert samples[f'krx_kernel_protected{{release="{STOCK}",backend=""}}'] == 0
    assert "krx_violations_total" not in samples


def test_names_stay_labels_and_never_repeat(host, metrics):
    host.write({f"/lib/modules/{KRX}/{place}/{ODD_NAME}.ko": broken() for place in "ab"})
    assert metrics(status=1)[r'krx_module_failing{module="a\"} 0\\n\\",verdict="refused"}'] == 1


def test_named_series_are_capped_but_counts_are_not(host, metrics):
    host.write({f"/lib/modules/{KRX}/m{number}.ko": broken() for number in range(150)})
    samples = metrics(status=1)
    assert sum(series.startswith("krx_module_failing") for series in samples) == 100
    assert samples['krx_modules{verdict="refused"}'] == 150


def promtool(*arguments, stdin=""):
    return run(tool("promtool", "prometheus"), *arguments, stdin=stdin)


def assert_alerts(directory, samples, expected, *, age=0, minutes=60):
    """Have promtool run the rules for an hour over `samples`, which last for `minutes`."""
    # promtool's clock starts in 1970.
    start = samples["krx_audit_timestamp_seconds"] + age
    series = [
        {"series": name, "values": f"{value - start * ('timestamp' in name)}+0x{minutes}"}
        for name, value in samples.items()
    ]
    firing = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "1h",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in expected],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (directory / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    assert "SUCCESS" in promtool("test", "rules", directory / "test.yml")


def expiring(host):
    host.set_policy(exception("zfs", f"expires = {time.strftime('%F', time.gmtime())}"))


def boot_stock(host):
    host.path("/sys/kernel/krx").rename(host.path("/sys/kernel/gone"))
    host.install_kernel(STOCK, {})
    host.boot(STOCK)


HEADERS = {f"/lib/modules/{KRX}/build/.config": 'CONFIG_CC_VERSION_TEXT="gcc"'}
FAULTS = {
    "KrxStockKernel": (boot_stock, 0),
    "KrxNextBootIsStock": (lambda host: host.install_kernel("7.0", {}), 0),
    "KrxViolation": (lambda host: host.set_gate(violations="1"), 0),
    "KrxNotEnforcing": (lambda host: host.set_gate(modules="audit"), 0),
    "KrxUnprotectedModule": (lambda host: host.load("a", "excepted", broken()), 0),
    "KrxModuleRefused": (lambda host: host.install_dkms("a/1", "a", broken()), 1),
    "KrxPolicyNotInForce": (lambda host: host.set_policy("typo = 1"), 2),
    "KrxExceptionExpiring": (expiring, 0),
    "KrxPluginMismatch": (lambda host: host.write(HEADERS), 0),
    "KrxAuditIncomplete": (lambda host: host.write({f"/boot/initrd.img-{KRX}": "junk"}), 2),
}


def test_every_alert_has_a_case():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == {*FAULTS, "KrxAuditStale", "KrxMetricsGone"}


@pytest.mark.long
@pytest.mark.parametrize("alert", FAULTS)
def test_each_fault_fires_its_alert_alone(host, metrics, tmp_path, alert):
    fault, status = FAULTS[alert]
    fault(host)
    assert_alerts(tmp_path, metrics(status), [alert])
    promtool("check", "metrics", stdin=(tmp_path / "krx.prom").read_text())


@pytest.mark.long
def test_a_sound_host_fires_nothing_until_its_audits_stop(host, metrics, tmp_path):
    host.set_policy(exception("zfs", "expires = 2200-01-01"))
    samples = metrics()
    assert_alerts(tmp_path, samples, [])
    assert_alerts(tmp_path, samples, ["KrxAuditStale"], age=3 * 3600)
    assert_alerts(tmp_path, samples, ["KrxMetricsGone"], minutes=10)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def wait_for(address, query):
    """The labels of the first result that our Prometheus gives for `query`."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    form = urllib.parse.urlencode({"query": query}).encode()
    for _ in range(600):
        with suppress(OSError), direct.open(f"http://{address}/api/v1/query", form, 30) as reply:
            if results := json.load(reply)["data"]["result"]:
                return results[0]["metric"]
        time.sleep(0.2)
    raise AssertionError(f"Prometheus has no result for {query}")


@pytest.mark.long
def test_prometheus_scrapes_them_through_node_exporter(host, metrics, tmp_path):
    host.write({f"/lib/modules/{KRX}/{ODD_NAME}.ko": broken()})
    metrics(status=1)
    textfiles = tmp_path / "textfiles"
    textfiles.mkdir()
    (textfiles / "krx.prom").symlink_to(tmp_path / "krx.prom")
    exporter, server = free_address(), free_address()
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": [exporter]}]}],
    }
    (tmp_path / "config.yml").write_text(json.dumps(config))
    services = {
        "prometheus-node-exporter": [
            f"--web.listen-address={exporter}",
            "--collector.disable-defaults",
            "--collector.textfile",
            f"--collector.textfile.directory={textfiles}",
        ],
        "prometheus": [
            f"--web.listen-address={server}",
            f"--config.file={tmp_path}/config.yml",
            f"--storage.tsdb.path={tmp_path}/data",
        ],
    }
    with ExitStack() as stack:
        for name, flags in services.items():
            process = stack.enter_context(subprocess.Popen([tool(name, name), *flags]))
            stack.callback(process.kill)
        assert wait_for(server, "krx_kernel_protected == 1")["release"] == KRX
        assert wait_for(server, "krx_module_failing")["module"] == ODD_NAME.replace("\n", r"\n")
        assert wait_for(server, "node_textfile_scrape_error == 0")["instance"] == exporter

        boot_stock(host)
        metrics()
        assert wait_for(server, 'ALERTS{alertname="KrxStockKernel"}')["release"] == STOCK
