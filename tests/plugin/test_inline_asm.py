# SPDX-License-Identifier: GPL-2.0-only
"""Which operands of an assembly statement are checked, and which statements keep facts."""

import pytest

from plugin_toolchain import count_checks, plugin_flags, statements, try_compile

EXCEPTION_ENTRY = '\n.pushsection __ex_table,"a"\n.long 1b - ., 2f - ., 1\n.popsection\n2:'
LOCK = '.pushsection .smp_locks,"a"\n.balign 4\n.long 671f - .\n.popsection\n671:\n\tlock '
WARN = '1: .byte 0x0f, 0x0b\n.pushsection __bug_table,"aw"\n2: .long 1b - .\n.popsection'


def alternative(old, new):
    return (
        f"771: {old}\n772: .skip -(((775f-774f)-(772b-771b)) > 0) * 2,0x90\n"
        '.pushsection .altinstructions,"a"\n.long 771b - .\n.popsection\n'
        f'.pushsection .altinstr_replacement, "ax"\n774: {new}\n775:\n.popsection'
    )


def quoted(template):
    return '"' + template.replace('"', '\\"').replace("\n", "\\n") + '"'


def with_memory_operand(template):
    """%0 is a register, and %1 memory."""
    return f'void f(long *p, long v) {{ asm volatile({quoted(template)} : "+r"(v), "+m"(*p)); }}'


def checks(source):
    return count_checks(statements(source, *plugin_flags()))


@pytest.mark.parametrize(
    "template",
    [
        "movq %1, %0",
        "MOVQ %1, %0",
        "mov{q} {%1, %0|%0, %1}",
        "mov%z1 8+%1, %0",
        "incq %1",
        "cmpq $0, %1",
        "pushq %1; popq %0",
        "xchgq %0, %1",
        LOCK + "cmpxchgq %0, %1",
        "call *%1",
        "fxrstor %1",
        "some_macro %1",
        "movq %0, %1; movq %1, %0",
        "btq $3, %1",
        "andl $63, %k0\n" + LOCK + "btsq %0, %1",
        alternative("nop", "movq %1, %0"),
        "# krx:trap\n1: movq %1, %0" + EXCEPTION_ENTRY,
    ],
)
def test_operand_that_is_read_is_checked(template):
    assert checks(with_memory_operand(template)) == 1


@pytest.mark.parametrize(
    "template",
    [
        "",
        "nop # movq %1, %0",
        "nop /* movq %1, %0 */",
        "inc%z1 %0",
        "movq %0, %1",
        "movnti %0, %1",
        "setc %1",
        "leaq %1, %0",
        "prefetchw %1",
        ".byte 0x66; clflush %1",
        "invlpg %1",
        alternative("prefetcht0 %1", "prefetchw %1"),
        "1: movq %0, %1" + EXCEPTION_ENTRY,
        "# krx:self-checked\n1: movq %1, %0" + EXCEPTION_ENTRY,
    ],
)
def test_operand_that_is_not_read_is_not_checked(template):
    assert checks(with_memory_operand(template)) == 0


def test_gs_in_the_template_selects_the_per_cpu_limit():
    lines = statements(with_memory_operand("incq %%gs:%1"), *plugin_flags())
    assert "cmpq _krx_percpu_limit(%rip), %rdi" in lines
    assert count_checks(lines) == 1


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("1: movq %1, %0" + EXCEPTION_ENTRY, "KRX_SELF_CHECKED"),
        ("btq %0, %1", "bit offset"),
        ("btq %%rax, %1", "bit offset"),
        ("andq $-8, %0; btq %0, %1", "bit offset"),
        ("andl $63, %k0; notq %0; btq %0, %1", "bit offset"),
        ("jz 1f; andl $63, %k0; 1: btq %0, %1", "bit offset"),
        ("movq %%fs:%1, %0", "%fs"),
    ],
)
def test_read_that_cannot_be_checked_is_an_error(template, message):
    source = with_memory_operand(template)
    done = try_compile(source, *plugin_flags())
    assert done.returncode == 1
    assert "in function 'f'" in done.stderr
    assert message in done.stderr
    assert try_compile(source).returncode == 0


def between_two_reads(template):
    """%0 is a scratch register, %1 the stack pointer and %2 the pointer that is read twice."""
    return f"""register long sp asm("rsp");
        long f(volatile long *p) {{ long a = *p, v;
            asm volatile({quoted(template)} : "=&r"(v), "+r"(sp) : "r"(p) : "memory");
            return a + *p; }}"""


@pytest.mark.parametrize(
    "template",
    [
        "",
        "pushf; pop %0; cli",
        "incl %%gs:counter(%%rip)",
        LOCK + "addl $0,-4(%%rsp)",
        "1: decq %0; jnz 1b",
        "testq %2, %2",
        WARN,
        alternative("", ".byte 0x0f,0x01,0xcb"),
    ],
)
def test_facts_survive_known_instructions(template):
    assert checks(between_two_reads(template)) == 1


@pytest.mark.parametrize(
    "template",
    [
        "call g",
        "jmp g",
        "jmp *%0",
        "int $0x80",
        ".byte 0xe8, 0, 0, 0, 0",
        "some_macro",
        "lea 0(%%rip), %0",
        "movq $1f, %0; 1:",
        "1: nop\n.pushsection .data\n.quad 1b\n.popsection",
        "pushq %2; popq %2",
        "pushq %%rdi; popq %%rdi",
        "1: nop" + EXCEPTION_ENTRY,
        alternative("nop", "call g"),
    ],
)
def test_facts_end_at_anything_else(template):
    assert checks(between_two_reads(template)) == 2


def test_basic_statement_is_parsed_too():
    source = 'long f(volatile long *p) { long a = *p; asm("%s"); return a + *p; }'
    assert checks(source % "lfence") == 1
    assert checks(source % "xchg %rdi, %rdi") == 2


def test_facts_follow_a_jump_label():
    source = r"""long f(volatile long *p) { long a = *p;
        asm goto("1: jmp %l0\n.pushsection __jump_table, \"aw\"\n.long 1b - ., %l0 - .\n"
                 ".popsection" :::: on);
        return a + p[1];
        on: return a * p[2]; }"""
    assert checks(source) == 1
