"""Usage: check_docs.py PAGE... Checks Markdown pages against the tree, from the repository's root.

A block of code follows a comment that names its source: `<!-- FILE -->` for the whole file, or
`<!-- from FILE -->` for consecutive lines of it. Relative links must lead somewhere, and the library's names
must exist.
"""

import re
import sys
import textwrap
from pathlib import Path
from typing import Iterator

BLOCK = re.compile(r"^(?:<!-- (from )?(\S+) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]+))?\)")
NAME = re.compile(r"\b(?:clpool_[a-z]|CLPOOL_[A-Z])\w*[^\W_]\b")
NAMES_COME_FROM = ("include", "lib", "bindings", "tools", "tests", "bench", "deps.bzl")


def needs_source(page: Path, language: str) -> bool:
    return language == "c" or (page == Path("README.md") and language in ("haskell", "julia"))


def is_excerpt(code: str, source: str) -> bool:
    lines, length = source.splitlines(keepends=True), code.count("\n")
    return any(textwrap.dedent("".join(lines[start:start + length])) == code for start in range(len(lines)))


def code_problems(page: Path, text: str) -> Iterator[str]:
    for excerpt, name, language, code in BLOCK.findall(text):
        start = code.partition("\n")[0]
        if not name:
            if needs_source(page, language):
                yield f"no comment names the source of the block that starts: {start}"
        elif not Path(name).is_file():
            yield f"there is no file {name}"
        elif not (is_excerpt(code, Path(name).read_text()) if excerpt else code == Path(name).read_text()):
            yield f"{name} differs from the block that starts: {start}"


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)$", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def link_problems(page: Path, text: str) -> Iterator[str]:
    for name, anchor in LINK.findall(BLOCK.sub("", text)):
        target = page.parent / name if name else page
        if not target.exists():
            yield f"the link to {name} leads nowhere"
        elif anchor and anchor not in anchors_of(target):
            yield f"{target} has no heading #{anchor}"


def known_names() -> set[str]:
    paths = (path for top in map(Path, NAMES_COME_FROM) for path in [top, *top.rglob("*")])
    sources = (path for path in paths if path.suffix in (".h", ".c", ".hs", ".jl", ".sh", ".bzl"))
    return {name for source in sources for name in NAME.findall(source.read_text(errors="replace"))}


def name_problems(text: str, known: set[str]) -> Iterator[str]:
    for name in sorted(set(NAME.findall(text)) - known):
        yield f"nothing in the tree is called {name}"


def main(pages: list[Path]) -> str | None:
    known = known_names()
    problems = []
    for page in pages:
        text = page.read_text()
        found = [*code_problems(page, text), *link_problems(page, text), *name_problems(text, known)]
        problems += [f"{page}: {problem}" for problem in found]
    return "\n".join(problems) or None


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
