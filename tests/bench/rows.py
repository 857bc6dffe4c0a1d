# SPDX-License-Identifier: GPL-2.0-only
"""The paper's workloads: the shell script of each, and the figure in what it prints.

A figure is nanoseconds per operation. In a guest a nanosecond is one instruction.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.host import HarnessError

HELLO = "/var/tmp/lmbench/hello"
HTTP_PORT = 31280
MAX_IDLE_SHARE = 0.001


class NoFigure(HarnessError):
    """A workload ran, but what it printed cannot be used."""


@dataclass(frozen=True)
class Effort:
    """How long to measure. What an operation is does not depend on it."""

    lmbench_microseconds: int
    lmbench_repetitions: int
    transactions: int
    requests: int
    dbench_load: str
    """A command that prints the operations to replay."""
    clock_speedups: dict[str, int]
    """By group, for fast_clock.c."""


# From five seconds on, dbench adds a warm-up whose operations it does not count.
DBENCH_SECONDS = 4
# dbench stops by the clock, so a slower kernel would get another mix of operations. The last
# line of this load is due after the time limit: every kernel does the same work, and then idles.
LATE_OPERATION = f"{DBENCH_SECONDS + 2} QUERY_FS_INFORMATION 1 NT_STATUS_OK"
FIXED_LOAD = f"head -n 15000 /client.txt; echo {LATE_OPERATION}"

# Bandwidths are printed with two decimals, of which a faster clock would leave too little.
EMULATED = Effort(1_000_000, 3, 5_000, 1_000, FIXED_LOAD, {"latency": 100, "bandwidth": 20})
HARDWARE = Effort(100_000, 3, 200_000, 20_000, "cat /client.txt", {})


def numbers(pattern: str, output: str, count: int = 1) -> list[float]:
    found = [float(text) for text in re.findall(pattern, output, re.MULTILINE)]
    if len(found) != count or not all(found):
        raise ValueError(f"expected {count} positive number(s) at /{pattern}/")
    return found


def own_clock(output: str) -> str:
    """Pass the output of a program that times itself, unless it may have timed a sleep."""
    elapsed, idle = (stopwatch(name, output) for name in ("elapsed", "idle"))
    if idle > MAX_IDLE_SHARE * elapsed:
        raise ValueError(f"the CPU was idle for {idle / elapsed:.1%} of the time")
    return output


def stopwatch(name: str, output: str) -> int:
    return sum(map(int, re.findall(rf"^stopwatch: {name} (\d+)$", output, re.MULTILINE)))


def busy_nanoseconds(output: str) -> float:
    return numbers(r"^stopwatch: elapsed (\d+)$", output)[0] - stopwatch("idle", output)


def latency(output: str) -> float:
    runs = output.count("stopwatch: elapsed")
    return 1000 * sum(numbers(r": ([\d.]+) microseconds$", own_clock(output), max(runs, 1)))


def after_size(output: str) -> float:
    return numbers(r"^[\d.]+ ([\d.]+)(?: MB/sec)?$", own_clock(output))[0]


def mapping_latency(output: str) -> float:
    return 1000 * after_size(output)


def per_megabyte(output: str) -> float:
    return 1e9 / after_size(output)


def per_streamed_megabyte(output: str) -> float:
    return 1e9 / numbers(r"bandwidth: ([\d.]+) MB/sec$", own_clock(output))[0]


def per_transaction(output: str) -> float:
    if "Error" in output or "Deleting files...Done" not in output:
        raise ValueError("PostMark did not finish its work")
    return busy_nanoseconds(output) / numbers(r"^Transactions: (\d+)$", output)[0]


def per_file_operation(output: str) -> float:
    counts = re.findall(r"^ \w+ +(\d+) +[\d.]+ +[\d.]+$", output, re.MULTILINE)
    # A complaint about an operation starts with its line in the load.
    if not counts or re.search(r"ERROR|^[\[(]\d+[\])] ", output, re.MULTILINE):
        raise ValueError("dbench did not finish its work")
    if "minimum warmup 0 secs" not in output:
        raise ValueError("dbench did not count the operations of its warm-up")
    return busy_nanoseconds(output) / sum(map(int, counts))


def per_request(output: str) -> float:
    if "Non-2xx" in output or not re.search(r"^Failed requests: +0$", output, re.MULTILINE):
        raise ValueError("some requests failed")
    return 1e9 / numbers(r"^Requests per second: +([\d.]+)", own_clock(output))[0]


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    commands: tuple[str, ...]
    parse: Callable[[str], float]
    before: str = ""
    after: str = ""
    kernel_option: str = ""
    """One that it needs, and that a small kernel may lack."""

    def script(self, effort: Effort) -> str:
        """For `sh -e`, in the tree of bench.userland with a tmpfs on /tmp."""
        clock = ""
        if speedup := effort.clock_speedups.get(self.group):
            clock = f"LD_PRELOAD=/lib/fast_clock.so CLOCK_SPEEDUP={speedup} "
        lines = [
            # Otherwise chance decides whether a woken peer preempts its waker.
            "chrt --batch --pid 0 $$",
            "ip link set lo up",
            "mkdir /tmp/row; cd /tmp/row",
            # A console would interrupt the measurement.
            "trap 'cat /tmp/output; rm -r /tmp/output /tmp/row' EXIT",
            "exec 3>/tmp/output",
            f"export ENOUGH={effort.lmbench_microseconds} TIMING_O=0 LOOP_O=0",
            self.before,
            *(f"{clock}stopwatch {command} >&3 2>&3" for command in self.commands),
            self.after,
        ]
        return "\n".join(filter(None, lines)).format_map(vars(effort))

    def figure(self, output: str, effort: Effort) -> float:
        try:
            return self.parse(output) / effort.clock_speedups.get(self.group, 1)
        except ValueError as error:
            raise NoFigure(
                f"the row {self.name} gave no figure: {error}. It printed:\n{output}"
            ) from None


def lmbench(
    name: str,
    *commands: str,
    parse: Callable[[str], float] = latency,
    before: str = "",
    served: bool = False,
) -> Row:
    program = commands[0].split()[0]
    repeated = tuple(c.replace(program, program + " -N {lmbench_repetitions}", 1) for c in commands)
    group = "bandwidth" if program.startswith("bw_") else "latency"
    if served:
        # The server detaches before it listens.
        start, stop = f"{program} -s; sleep 1", f"{program} -S localhost"
        return Row(name, group, repeated, parse, start, stop)
    return Row(name, group, repeated, parse, before)


FILE = "dd if=/dev/zero of=file bs=1M count=4 2>/dev/null"
# lat_proc would time a failing execve without a word.
PROGRAM = f"grep -q {HELLO} /bin/lat_proc; {HELLO} >/dev/null"
POSTMARK = "printf '%s\\n' 'set transactions {transactions}' show run quit >settings"
SERVER = f"""dd if=/dev/zero of=page bs=4k count=1 2>/dev/null
printf '%s\\n' 'server.document-root = "/tmp/row"' 'server.errorlog = "/tmp/row/log"' \\
    'server.bind = "127.0.0.1"' 'server.port = {HTTP_PORT}' >settings
lighttpd -D -f settings &
sleep 1"""

ROWS = (
    lmbench("syscall", "lat_syscall null"),
    lmbench("open-close", "lat_syscall open file", before="touch file"),
    lmbench("read-write", "lat_syscall read", "lat_syscall write"),
    lmbench("select-10", "lat_select -n 10 file"),
    lmbench("select-100-tcp", "lat_select -n 100 tcp"),
    lmbench("fstat", "lat_syscall fstat file", before="touch file"),
    lmbench(
        "mmap-munmap", "lat_mmap 32m file", parse=mapping_latency, before="truncate -s 32M file"
    ),
    lmbench("fork-exit", "lat_proc fork"),
    lmbench("fork-execve", "lat_proc exec", before=PROGRAM),
    lmbench("fork-sh", "lat_proc shell", before=PROGRAM),
    lmbench("sigaction", "lat_sig install"),
    lmbench("signal", "lat_sig catch"),
    lmbench("protection-fault", "lat_sig prot file", before=FILE),
    lmbench("page-fault", "lat_pagefault file", before=FILE),
    lmbench("pipe", "lat_pipe"),
    lmbench("unix-socket", "lat_unix"),
    lmbench("tcp", "lat_tcp localhost", served=True),
    lmbench("udp", "lat_udp localhost", served=True),
    lmbench("bw-pipe", "bw_pipe -M 4m", parse=per_streamed_megabyte),
    lmbench("bw-unix-socket", "bw_unix -M 4m", parse=per_streamed_megabyte),
    lmbench("bw-tcp", "bw_tcp -W 0 -m 64k -M 4m localhost", parse=per_megabyte, served=True),
    lmbench("bw-mmap", "bw_mmap_rd 4m mmap_only file", parse=per_megabyte, before=FILE),
    lmbench("bw-file", "bw_file_rd 4m io_only file", parse=per_megabyte, before=FILE),
    Row("postmark", "macro", ("postmark <settings",), per_transaction, POSTMARK),
    Row(
        "dbench",
        "macro",
        (f"dbench -c load -t {DBENCH_SECONDS} 1",),
        per_file_operation,
        "({dbench_load}) >load",
        kernel_option="CONFIG_SYSVIPC",
    ),
    Row(
        "http",
        "macro",
        (f"ab -q -n {{requests}} http://127.0.0.1:{HTTP_PORT}/page",),
        per_request,
        SERVER,
        "kill $!; wait",
    ),
)
GROUPS = {
    group: [row.name for row in ROWS if row.group == group]
    for group in ("latency", "bandwidth", "macro")
}
