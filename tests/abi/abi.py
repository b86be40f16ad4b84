"""Derives the ABI from a header, and compares it with the checked-in record.

The record has a line `what: description` for each function, type, struct, field, constant and macro.
Clang lists the declarations, and a generated program prints their sizes, offsets and values.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Iterator

Abi = dict[str, str]
Node = dict[str, Any]

RECORD_HEADING = "# The released ABI on 64-bit Linux. Written by `./dev record-abi`; it only grows.\n"

# Callers allocate it and pass neither its size nor a stride.
STRUCTS_THAT_CANNOT_GROW = {"struct clpool_error"}

# Those that change with each release, and the header's own plumbing.
UNRECORDED_MACROS = re.compile(r"CLPOOL_(H|API|VERSION_MINOR|VERSION_PATCH|\w+_)")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def print_line(template: str, *values: str) -> str:
    """A C statement that prints a line of the record; each %lld takes one of the values."""
    return f'printf("{template}\\n"{"".join(f", (long long)({value})" for value in values)});'


def children(node: Node, kind: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child["kind"] == kind]


def struct_statements(struct: Node) -> Iterator[str]:
    name = f"struct {struct['name']}"
    yield print_line(f"{name}: %lld bytes, aligned to %lld", f"sizeof({name})", f"_Alignof({name})")
    for field in children(struct, "FieldDecl"):
        # A later release may give reserved bytes a meaning.
        if field["name"] != "reserved":
            yield print_line(f"field {struct['name']}.{field['name']}: {field['type']['qualType']} at %lld",
                             f"offsetof({name}, {field['name']})")


def statements_for(node: Node) -> Iterator[str]:
    kind, name = node["kind"], node.get("name", "")
    if kind == "EnumDecl":
        for constant in children(node, "EnumConstantDecl"):
            yield print_line(f"constant {constant['name']}: %lld", constant["name"])
    elif not name.startswith("clpool_"):
        return
    elif kind == "FunctionDecl":
        yield print_line(f"function {name}: {node['type']['qualType']}")
    elif kind == "TypedefDecl":
        yield print_line(f"type {name}: {node['type']['qualType']}")
    elif kind == "RecordDecl" and node.get("completeDefinition"):
        yield from struct_statements(node)


def declaration_lines(header: Path) -> list[str]:
    tree = json.loads(output_of("clang", "-xc", "-fsyntax-only", "-Xclang", "-ast-dump=json", header))
    body = "\n".join(statement for node in tree["inner"] for statement in statements_for(node))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text(f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{body}\n}}\n")
        output_of("cc", "-include", header, source, "-o", program)
        return output_of(program).splitlines()


def macro_lines(header: Path) -> list[str]:
    definitions = output_of("cc", "-xc", "-E", "-dM", header)
    macros = re.findall(r"^#define (CLPOOL_\w+) ?(.*)$", definitions, re.MULTILINE)
    return sorted(f"macro {name}: {text}" for name, text in macros if not UNRECORDED_MACROS.fullmatch(name))


def parse(lines: list[str]) -> Abi:
    entries = (line.partition(": ") for line in lines if not line.startswith("#"))
    return {what: description for what, _, description in entries}


def derive(header: Path) -> Abi:
    return parse(declaration_lines(header) + macro_lines(header))


def has_only_grown(what: str, before: str, after: str) -> bool:
    if not what.startswith("struct ") or what in STRUCTS_THAT_CANNOT_GROW:
        return False
    (old_size, old_rest), (new_size, new_rest) = before.split(" ", 1), after.split(" ", 1)
    return int(new_size) > int(old_size) and new_rest == old_rest


def compare(recorded: Abi, current: Abi) -> tuple[list[str], list[str]]:
    """Returns the differences that break existing programs, and those that only add."""
    breaks = []
    additions = [f"new {what}: {text}" for what, text in current.items() if what not in recorded]
    for what, before in recorded.items():
        after = current.get(what)
        if after is None:
            breaks.append(f"removed {what}")
        elif after != before:
            found = additions if has_only_grown(what, before, after) else breaks
            found.append(f"changed {what}: was {before}, is {after}")
    return breaks, additions


def run(action: str, header: Path, record: Path) -> str | None:
    """Returns what is wrong, if anything."""
    current = derive(header)
    recorded = parse(record.read_text().splitlines()) if record.exists() else {}
    breaks, additions = compare(recorded, current)
    if breaks:
        return "\n".join([*breaks, "This breaks existing programs: the released ABI may only grow."])
    if action == "record":
        record.write_text(RECORD_HEADING + "".join(f"{what}: {text}\n" for what, text in current.items()))
    elif additions:
        return "\n".join([*additions, f"Record these with `./dev record-abi`, and commit {record.name}."])
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("header", type=Path)
    parser.add_argument("record", type=Path)
    sys.exit(run(**vars(parser.parse_args())))
