# SPDX-License-Identifier: GPL-2.0-only
"""What the benchmark programs print becomes a figure, or an error."""

import pytest

from bench import options, packages
from bench.rows import EMULATED, GROUPS, HARDWARE, ROWS
from harness.host import HarnessError, run

ROW = {row.name: row for row in ROWS}
POSTMARK = "Transactions: 5000\npm>Creating files...Done\nDeleting files...Done"
DBENCH = """Running for 1 seconds with load '/client.txt' and minimum warmup 0 secs
   1     20113   512.20 MB/sec  execute   1 sec  latency 0.412 ms
 Operation      Count    AvgLat    MaxLat
 NTCreateX        300     0.020     0.150
 Close            100     0.003     0.011"""
AB = "Failed requests:        0\nRequests per second:    5000.00 [#/sec] (mean)"


def timed(text, idle=0):
    return f"{text}\n\nstopwatch: elapsed 10000000\nstopwatch: idle {idle}\n"


@pytest.mark.parametrize(
    "name, output, nanoseconds",
    [
        ("syscall", timed("Simple syscall: 0.2125 microseconds"), 212.5),
        ("select-10", timed("Select on 10 fd's: 1.5000 microseconds"), 1500),
        (
            "read-write",
            timed("Simple read: 0.4 microseconds") + timed("Simple write: 0.3 microseconds"),
            700,
        ),
        ("mmap-munmap", timed("33.554432 663"), 663_000),
        ("bw-pipe", timed("Pipe bandwidth: 250.00 MB/sec"), 4e6),
        ("bw-tcp", timed("0.065536 500.00 MB/sec"), 2e6),
        ("bw-file", timed("4.19 1000.00"), 1e6),
        ("http", timed(AB), 200_000),
        ("postmark", timed(POSTMARK), 2000),
        ("postmark", timed(POSTMARK, idle=5_000_000), 1000),
        ("dbench", timed(DBENCH, idle=2_000_000), 20_000),
    ],
)
def test_figure_is_per_operation_and_without_idle_time(name, output, nanoseconds):
    assert ROW[name].figure(output, HARDWARE) == pytest.approx(nanoseconds)


@pytest.mark.parametrize(
    "name, text, speedup, instructions",
    [
        ("syscall", "Simple syscall: 21.25 microseconds", 100, 212.5),
        ("bw-file", "4.19 50.00", 20, 1e6),
    ],
)
def test_fast_clock_is_divided_out(name, text, speedup, instructions):
    assert f"CLOCK_SPEEDUP={speedup} " in ROW[name].script(EMULATED)
    assert "LD_PRELOAD" not in ROW[name].script(HARDWARE)
    assert ROW[name].figure(timed(text), EMULATED) == pytest.approx(instructions)


@pytest.mark.parametrize(
    "name, output, complaint",
    [
        ("signal", timed(""), "expected 1 positive"),
        ("signal", timed("Signal handler overhead: 0.0000 microseconds"), "expected 1 positive"),
        ("read-write", timed("Simple read: 0.4 microseconds") + timed(""), "expected 2 positive"),
        ("tcp", timed("TCP latency: 9.0 microseconds", idle=200_000), "idle for 2.0%"),
        ("bw-tcp", timed("0.065536 500.00 MB/sec", idle=200_000), "idle for 2.0%"),
        ("http", timed(AB, idle=200_000), "idle for 2.0%"),
        ("http", timed(AB.replace("   0\n", "   7\n")), "requests failed"),
        ("http", timed(AB + "\nNon-2xx responses: 1000"), "requests failed"),
        ("postmark", timed(POSTMARK + "\nError: cannot open '7'"), "did not finish"),
        ("dbench", timed(DBENCH + "\n[9] open ./x failed for handle 3"), "did not finish"),
        ("dbench", timed(DBENCH.replace("warmup 0", "warmup 1")), "warm-up"),
    ],
)
def test_doubtful_output_is_refused(name, output, complaint):
    with pytest.raises(HarnessError, match=f"the row {name} gave no figure: .*{complaint}"):
        ROW[name].figure(output, HARDWARE)


@pytest.mark.parametrize("effort", [EMULATED, HARDWARE], ids=["emulated", "hardware"])
def test_scripts_are_complete_shell(effort):
    scripts = "\n".join(row.script(effort) for row in ROWS)
    assert "{" not in scripts
    assert run("sh", "-n", stdin=scripts) == ""


def test_rows_are_selected_by_name_and_group():
    assert options.select_rows(["macro", "tcp", "http"], GROUPS) == ["tcp", *GROUPS["macro"]]
    assert options.select_rows(None, GROUPS) == list(ROW)
    with pytest.raises(HarnessError, match=r"no row 'tpc': choose from latency, .* tcp,"):
        options.select_rows(["tpc"], GROUPS)


def test_private_sources_add_non_free_to_each_mirror_once():
    lines = packages.sources("file:/a/ stable\nfile:/b/ stable-security\nfile:/a/ stable\n")
    assert [line.partition("] ")[2] for line in lines.splitlines()] == [
        "file:/a/ stable main non-free",
        "file:/b/ stable-security main non-free",
    ]
    with pytest.raises(HarnessError, match="apt-get update"):
        packages.sources("")
