# SPDX-License-Identifier: GPL-2.0-only
"""Each boot and each load draws a new order of functions, which nothing readable gives away."""

import itertools
import re
import statistics

import pytest

from harness import log, memory
from harness.guest import boot
from harness.layout import Layout
from harness.leaks import Leaks
from harness.qemu import Machine
from harness.returns import STACK_SIZE, stack_starts
from harness.snapshot import Snapshot
from harness.workload import WORKLOAD

# docs/shuffle.md gives the reasons.
STAYS_PUT = [
    ("_stext", "__krx_range_start_main"),
    ("__krx_stubs", "__sched_text_start"),
    ("__sched_text_end", "__lock_text_start"),
    ("__lock_text_end", "__static_call_text_start"),
    ("__static_call_text_end", "_etext"),
]

# These run all the time, and no sleeping task is in one.
NEVER_SLEEP = [
    "_raw_spin_lock",
    "_raw_spin_unlock_irqrestore",
    "avg_vruntime",
    "dequeue_entities",
    "enqueue_task_fair",
    "idle_cpu",
    "ktime_get",
    "pick_next_task_fair",
    "update_curr",
    "update_rq_clock",
]


def layout_after_boot(kernel, machine):
    with boot(kernel, machine) as guest:
        assert not log.warnings(guest.log)
        return Layout.of_kernel(guest)


def module_layouts(guest, count):
    for _ in range(count):
        guest.run("modprobe ext4")
        yield Layout.of_module(guest, "ext4")
        guest.run("rmmod ext4")


def assert_unrelated(layouts):
    """On the mean: among a module's thousand pairs, chance alone can keep ten."""
    shares = [(a.kept_neighbours(b), a.moved(b)) for a, b in itertools.pairwise(layouts)]
    print("; ".join(f"{kept:.2%} stay neighbours, {moved:.2%} move" for kept, moved in shares))
    assert statistics.mean(kept for kept, _ in shares) <= 0.01
    assert min(moved for _, moved in shares) >= 0.97


@pytest.fixture(scope="module")
def boots(protected_kernel):
    return [layout_after_boot(protected_kernel, Machine(firmware=f)) for f in ("bios", "uefi")]


def test_each_firmware_draws_an_order(linked, boots):
    assert len(linked.functions) > 20_000
    assert_unrelated([linked, *boots, linked])


@pytest.mark.long
@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_twenty_boots_draw_twenty_orders(protected_kernel, firmware):
    machine = Machine(firmware=firmware)
    assert_unrelated(layout_after_boot(protected_kernel, machine) for _ in range(20))


def test_nokaslr_keeps_the_order_of_the_link(protected_kernel, linked):
    symbols = protected_kernel.symbols()
    unique = ["commit_creds", "schedule", "memcpy", "__SCT__tp_func_sched_switch"]
    assert [linked.address(name) - linked.start for name in unique] == [
        symbols[name] - symbols["_stext"] for name in unique
    ]
    assert linked.offsets == sorted(linked.offsets)


def test_only_the_listed_code_stays_put(protected_kernel, linked, boots):
    symbols = protected_kernel.symbols()
    listed = [
        (symbols[a] - symbols["_stext"], symbols[b] - symbols["_stext"]) for a, b in STAYS_PUT
    ]
    # One of many thousands can land on its old place by chance, but hardly twice.
    stayed = set(linked.unmoved(boots[0])) & set(linked.unmoved(boots[1]))
    others = [
        linked.names[index]
        for index in stayed
        if not any(start <= linked.offsets[index] <= end for start, end in listed)
    ]
    assert len(others) < 3, others


def test_each_load_draws_an_order(protected_kernel):
    with boot(protected_kernel) as guest:
        layouts = list(module_layouts(guest, 4))
        assert not log.warnings(guest.log)
    assert len(layouts[0].functions) > 1000
    assert_unrelated(layouts)


def test_nokaslr_keeps_the_order_of_a_module(protected_kernel):
    with boot(protected_kernel, Machine(parameters="nokaslr")) as guest:
        assert "functions stay in the order of their files" in guest.boot_log
        first, second = module_layouts(guest, 2)
    assert first.offsets == second.offsets


def test_listing_has_the_order_of_the_files(linked, boots):
    """An ordinary user gets these lines with zeros for addresses."""
    assert linked.names == boots[0].names == boots[1].names
    assert boots[0].offsets != sorted(boots[0].offsets)


def test_listing_of_a_module_has_the_order_of_its_file(protected_kernel):
    with boot(protected_kernel) as guest:
        first, second = module_layouts(guest, 2)
    assert first.names == second.names
    assert first.offsets != second.offsets


def test_weak_seed_is_reported(protected_kernel):
    with boot(protected_kernel, Machine(cpu_flags="rdrand=off,rdseed=off")) as guest:
        assert "the order of functions was drawn from the clock" in guest.boot_log
        assert re.search(r"krx: shuffled \d{5,} units", guest.boot_log)


def survey(kernel, programs, directory, *, has_limit):
    """The leaks and the text, of the kernel and of ext4."""
    with boot(kernel, Machine(memory_mib=256), programs) as guest:
        guest.run(WORKLOAD)
        snapshot = Snapshot(guest, memory.limit(guest) if has_limit else None, directory)
        layouts = [Layout.of_kernel(guest), Layout.of_module(guest, "ext4")]
        texts = [guest.dump(layout.start, layout.size) for layout in layouts]
    return [(Leaks.find(snapshot, *both), both[1]) for both in zip(layouts, texts, strict=True)]


def test_readable_addresses_locate_little_code(
    protected_kernel, control_kernel, programs, linked, tmp_path
):
    ((kernel, text), (module, module_text)), ((kernel_again, _), (module_again, _)) = (
        survey(protected_kernel, programs, tmp_path, has_limit=True) for _ in range(2)
    )
    in_kernel = kernel.layout.located_by(kernel.offsets(kernel_again), linked)
    in_module = set(map(module.layout.function_at, module.offsets(module_again)))
    shares = (
        kernel.layout.share_of_code(in_kernel, text),
        module.layout.share_of_code(in_module, module_text),
    )
    print(f"located: {shares}")
    assert max(shares) <= 0.05

    (kernel, text), (module, module_text) = survey(
        control_kernel, programs, tmp_path, has_limit=False
    )
    in_kernel = kernel.layout.located_by(kernel.pointers, kernel.layout)
    in_module = set(map(module.layout.function_at, module.pointers))
    assert kernel.layout.share_of_code(in_kernel, text) == 1
    assert module.layout.share_of_code(in_module, module_text) > 0.3


def named_after_tracing(kernel, choice, directory, *, has_limit):
    """Those of NEVER_SLEEP whose ftrace site is in readable memory other than a stack."""
    with boot(kernel, Machine(memory_mib=256)) as guest:
        layout = Layout.of_kernel(guest)
        # No task that ran under the tracer ends, for its stack would become other memory.
        guest.run(f"""cd /sys/kernel/tracing; mkfifo /tmp/cleared
            (usleep 300000; echo {choice} > set_graph_function
                echo function_graph > current_tracer; echo nop > current_tracer
                echo > /tmp/cleared; sleep 3600) > /dev/null 2>&1 &
            read -r _ < /tmp/cleared""")
        stacks = stack_starts(guest, "irq_init_percpu_irqstack")
        stacks += guest.symbols("__start_init_stack").values()
        snapshot = Snapshot(guest, memory.limit(guest) if has_limit else None, directory)
    snapshot.leave_out({start + at for start in stacks for at in range(0, STACK_SIZE, memory.PAGE)})
    named = snapshot.pointers_into(layout.start, layout.size)
    return [name for name in NEVER_SLEEP if layout.address(name) - layout.start + 4 in named]


@pytest.mark.parametrize("choice", ["", "version_proc_show"], ids=["recorded", "passed-over"])
def test_cleared_trace_names_no_function_that_returned(
    protected_kernel, control_kernel, choice, tmp_path
):
    """The graph tracer pushes a frame even for a function that it does not record."""
    assert not named_after_tracing(protected_kernel, choice, tmp_path, has_limit=True)
    assert named_after_tracing(control_kernel, choice, tmp_path, has_limit=False)


@pytest.mark.long
def test_two_hundred_boots_running(protected_kernel):
    shapes = itertools.cycle(itertools.product([256, 512, 1024, 2048, 4096], [1, 2, 3, 4]))
    for number, (memory_mib, cpus) in enumerate(itertools.islice(shapes, 200)):
        # Seven shares no factor with the number of shapes, so UEFI meets each.
        firmware = "uefi" if number % 7 == 0 else "bios"
        machine = Machine(firmware=firmware, cpus=cpus, memory_mib=memory_mib)
        with boot(protected_kernel, machine) as guest:
            assert guest.output("modprobe -a ext4 virtio_net; nproc") == str(cpus), machine
            assert "krx: shuffled" in guest.boot_log, machine
            assert not log.warnings(guest.log), machine
            assert guest.violations() == 0, machine
