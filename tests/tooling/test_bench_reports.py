# SPDX-License-Identifier: GPL-2.0-only
"""The benchmarks' columns, arithmetic, goals, tables, charts and stored results."""

import json
import re
import subprocess
import threading
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest

from bench import chart, columns, hardware, options, overheads, parallel, stored
from bench.command import exit_with
from bench.rows import GROUPS
from harness.host import ROOT, HarnessError

BASE = dict.fromkeys(GROUPS["latency"], 100.0) | {"syscall": 10.0, "text": 1000.0}
RUN = stored.Run("6.12", "none", "a CPU", "lmbench 3", {"pipe": [90, 100, 130], "tcp": [5]})
FILE = {"format": stored.FORMAT, "version": stored.FORMAT_VERSION} | asdict(RUN)


def cells(table):
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return {label: rest for label, *rest in lines}


def test_columns_are_selected_with_the_baseline():
    names = [column.name for column in columns.named(["default/pks", "level4"])]
    assert names == ["off", "level4/sfi", "level4/mpx", "default/pks"]
    with pytest.raises(HarnessError, match=r"no column 'level0/pks': choose from .*level0/sfi"):
        columns.named(["level0/pks"])


@pytest.mark.parametrize("name, found", [("default/pks", "sfi"), ("plain", ""), ("off", "sfi")])
def test_another_back_end_is_refused(name, found):
    column = columns.named([name])[-1]
    column.confirm(column.backend)
    with pytest.raises(HarnessError, match=f"runs with '{found or 'none'}'"):
        column.confirm(found)


def test_mean_is_of_the_percentages_of_a_whole_group():
    added = overheads.percentages(BASE, BASE | {"syscall": 28.0, "text": 1200.0})
    assert (added["syscall"], added["latency"], added["text"]) == pytest.approx((180, 10, 20))
    assert overheads.percentages({"pipe": 4}, {"pipe": 5}) == {"pipe": 25}


def test_goals_are_met_missed_or_unmeasured():
    added = {"level4/sfi": {"latency": 13.0, "text": 25.1}, "default/sfi": {"pipe": 1.0}}
    assert list(overheads.verdicts(added).values()) == [True, None, None, False]


@pytest.mark.parametrize("error", [HarnessError("no kernel"), KeyError("no kernel")])
def test_failure_to_run_is_not_a_missed_goal(error, capsys):
    def benchmark():
        raise error

    with pytest.raises(SystemExit, match="2"):
        exit_with(benchmark)
    assert "no kernel" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="1"):
        exit_with(lambda: 1)


def test_parallel_results_keep_their_order(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    last_has_begun = threading.Event()

    def count(number):
        if number == 3:
            last_has_begun.set()
        assert number != 1 or last_has_begun.wait(60)
        return 6 // number

    assert parallel.each(count, [1, 2, 3]) == [6, 3, 2]
    with pytest.raises(ZeroDivisionError):
        parallel.each(count, [2, 0, 3])


def test_make_goes_on_after_a_missed_goal(tmp_path):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "ran $*"; exit 1\n')
    python.chmod(0o755)
    # These stand for the builds of the parts, and leave the Makefile's own recursion alone.
    make = tmp_path / "make"
    make.write_text('#!/bin/sh\n[ "$1" = -C ] || exec make "$@"\n')
    make.chmod(0o755)
    settings = [f"PYTHON={python}", f"MAKE={make}", f"BUILD={tmp_path}", "INSTALL_DEPS=true"]
    result = subprocess.run(
        ["make", "bench", *settings], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert re.findall(r"(?m)^ran .*bench[._](\w+)", result.stdout) == [
        *("suite", "syscalls", "diversity", "shuffle", "native"),
        *("plugin_compile_time", "plugin_rules", "limits"),
    ]


def test_table_sets_the_paper_beside_the_mean():
    added = overheads.percentages(BASE, BASE | {"syscall": 28.0})
    table = cells(overheads.table(BASE, {"default/sfi": added, "default/pks": added}))
    assert table["syscall"] == ["10", "+180.0%", "+180.0%"]
    assert table["**latency, mean**"] == ["", "+10.0%", "+10.0%"]
    assert table["*latency, paper*"] == ["", "+20.25%", ""]
    assert "*bandwidth, paper*" not in table


def test_chart_keeps_labels_as_text(tmp_path):
    label = r"<b>$\x$ & co"
    chart.draw({label: {"pipe": 3.0, "text": 20.0}}, label, tmp_path / "chart.svg")
    texts = [
        text.strip() for text in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    ]
    assert texts.count(label) == 3
    assert "+20.0%" in texts


def test_stored_runs_are_compared_by_their_medians(tmp_path):
    options.store(FILE, tmp_path / "base.json")
    base = stored.load(tmp_path / "base.json")
    other = replace(RUN, nanoseconds={"pipe": [110]})
    table = cells(hardware.comparison_table(base, other, hardware.compare(base, other)))
    assert table["pipe"] == ["100.0", "40.0% in 3", "110.0", "unknown", "+10.0%"]
    assert "tcp" not in table


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"cpu": "another"}, "differ in their cpu"),
        ({"programs": "lmbench 4"}, "differ in their programs"),
        ({"nanoseconds": {"udp": [1]}}, "no row in common"),
    ],
)
def test_unlike_runs_are_not_compared(change, complaint):
    with pytest.raises(HarnessError, match=complaint):
        hardware.compare(RUN, replace(RUN, **change))


@pytest.mark.parametrize(
    "content, complaint",
    [
        ([], "another kind of file"),
        (FILE | {"version": 2}, "version is 2"),
        (FILE | {"extra": 1}, "fields are not"),
        (FILE | {"kernel": "\x1b[2J"}, "not a line of text"),
        (FILE | {"nanoseconds": []}, "no rows"),
        (FILE | {"nanoseconds": {"\x1b[2J": [1]}}, "there is no row"),
        *(
            (FILE | {"nanoseconds": {"pipe": samples}}, "not a list of durations")
            for samples in ([], [0], ["1"], [float("nan")], 1)
        ),
    ],
)
def test_bad_result_is_refused(tmp_path, content, complaint):
    (tmp_path / "bad.json").write_text(json.dumps(content))
    with pytest.raises(HarnessError, match=complaint) as caught:
        stored.load(tmp_path / "bad.json")
    assert str(caught.value).isprintable()


def test_output_is_tried_before_measuring(tmp_path):
    options.prepare_output(tmp_path / "new/result.json")
    assert list((tmp_path / "new").iterdir()) == []
    (tmp_path / "file").touch()
    with pytest.raises(HarnessError, match="cannot write"):
        options.prepare_output(tmp_path / "file/result.json")
    with pytest.raises(HarnessError, match=r"ends in \.json"):
        options.prepare_output(tmp_path / "result.svg")
