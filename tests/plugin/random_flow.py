# SPDX-License-Identifier: GPL-2.0-only
"""Random functions that pass pointers around branches, loops and calls, and read through some.

Every read goes through one macro. In the reference build that macro traps on code by itself, so
the reference says exactly which runs must trap.
"""

import random

POINTERS = ("a", "b", "c", "d")

PRELUDE = """
#include "cases.h"
#ifdef REFERENCE
#define AT(type, address) (*({ char *at = (address); \\
        if (at >= _krx_edata) __asm__ volatile("ud1 %eax, %eax"); (volatile type *)at; }))
#else
#define AT(type, address) (*(volatile type *)(address))
#endif
/* No read looks there, so it does not matter whether a trap comes before a store or after. */
#define STORE(pointer) (*(volatile char *)((pointer) - 30000) = 1)
"""


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def pointer(self) -> str:
        return self.random.choice(POINTERS)

    def condition(self) -> str:
        test = self.random.choice(
            [
                f"path & {1 << self.random.randrange(8)}",
                f"sum & {1 << self.random.randrange(4)}",
                f"{self.pointer()} < _krx_edata",
            ]
        )
        return self.random.choice(
            [test, f"__builtin_expect(!!({test}), {self.random.randrange(2)})"]
        )

    def address(self) -> str:
        offset = self.random.choice(
            ["0", "8", "-24", "300", "70000", "(sum & 31) * 8", "i", "i * 4 + 8", "path"]
        )
        return f"{self.pointer()} + {offset}"

    def simple_statement(self) -> str:
        target, source = self.pointer(), self.pointer()
        width = self.random.choice(["char", "int", "long"])
        choices = {
            f"sum += AT({width}, {self.address()});": 10,
            f"{target} = {source} + {self.random.choice([0, 0, 16, -8])};": 2,
            f"{target} += {self.random.choice([1, 8, -4])};": 2,
            f"{target} = {self.condition()} ? {source} : {self.pointer()};": 1,
            f"{target} = launder({source});": 1,
            "sum = identity(sum);": 1,
            f"STORE({target});": 1,
            f'__asm__ volatile("" : "+r"({target}));': 1,
            f"if ({self.condition()}) return sum;": 2,
        }
        return self.random.choices(list(choices), list(choices.values()))[0]

    def statement(self, depth: int) -> str:
        if depth == 0 or self.random.random() < 0.55:
            return self.simple_statement()
        body = self.block(depth - 1)
        bound = f"(path >> {self.random.randrange(6)} & 3)"
        return self.random.choice(
            [
                f"if ({self.condition()}) {body}",
                f"if ({self.condition()}) {body} else {self.block(depth - 1)}",
                f"for (long i = 0; i < {bound}; i++) {body}",
                f"{{ long i = 0; do {body} while (++i < {bound}); }}",
                f"for (long i = 0; i < 9; i++) {{ if ({self.condition()}) break; {body} }}",
            ]
        )

    def block(self, depth: int) -> str:
        count = self.random.randint(1, 3)
        return "{\n" + "\n".join(self.statement(depth) for _ in range(count)) + "\n}"

    def function(self, name: str) -> str:
        parameters = ", ".join(f"char *{pointer}" for pointer in POINTERS)
        return (
            f"OPAQUE static long {name}({parameters}, long path)\n"
            "{ unsigned long sum = 0; long i = path;\n"
            f"{self.block(3)} {self.block(2)} return sum; }}"
        )


def program(seed: int, functions: int) -> str:
    """Source that defines `flows`, a list of functions that ends in a null pointer."""
    generator = Generator(seed)
    names = [f"flow{number}" for number in range(functions)]
    bodies = "\n".join(generator.function(name) for name in names)
    return f"{PRELUDE}{bodies}\nvoid *const flows[] = {{ {', '.join(names)}, 0 }};\n"
