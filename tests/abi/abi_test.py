"""The ABI tool must notice each kind of change, and accept only additions into the record."""

import tempfile
import unittest
from pathlib import Path

import abi

HEADER = """
#include <stdint.h>
#define CLPOOL_FOREVER UINT64_MAX
#define CLPOOL_VERSION_MINOR 0
typedef int32_t clpool_status;
enum { CLPOOL_OK, CLPOOL_LATE = 7 };
typedef struct clpool_error { int32_t code; char message[12]; } clpool_error;
typedef struct clpool_info { uint32_t size; uint32_t reserved; uint64_t first; uint64_t last; } clpool_info;
clpool_status clpool_describe(clpool_info *info, uint32_t flags);
"""

# The text to replace, its replacement, and what the tool must say.
BREAKS = [
    ("clpool_describe", "clpool_explain", "removed function clpool_describe"),
    ("uint32_t flags", "uint64_t flags", "changed function clpool_describe"),
    ("CLPOOL_LATE = 7", "CLPOOL_LATE = 8", "changed constant CLPOOL_LATE: was 7, is 8"),
    ("UINT64_MAX", "INT64_MAX", "changed macro CLPOOL_FOREVER"),
    ("typedef int32_t", "typedef int64_t", "changed type clpool_status"),
    ("first; uint64_t last", "last; uint64_t first", "first: was uint64_t at 8, is uint64_t at 16"),
    (" uint64_t last;", "", "changed struct clpool_info: was 24 bytes"),
    ("message[12];", "message[12]; int32_t line;", "changed struct clpool_error"),
]
ADDITIONS = [
    ("flags);", "flags); void clpool_reset(void);", "new function clpool_reset: void (void)"),
    ("= 7", "= 7, CLPOOL_LATER", "new constant CLPOOL_LATER: 8"),
    ("last;", "last; uint64_t more;", "new field clpool_info.more: uint64_t at 24"),
    ("reserved", "flags", "new field clpool_info.flags: uint32_t at 4"),
]


class AbiTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.header, self.record = folder / "clpool.h", folder / "clpool.abi"
        self.assertIsNone(self.run_on("record", HEADER))
        self.released = self.record.read_text()

    def run_on(self, action: str, header: str) -> str | None:
        self.header.write_text(header)
        return abi.run(action, self.header, self.record)

    def test_parameter_names_and_the_minor_version_are_no_part_of_it(self) -> None:
        self.assertIsNone(self.run_on("check", HEADER.replace("flags", "mode").replace("MINOR 0", "MINOR 1")))

    def test_a_break_fails_and_cannot_be_recorded(self) -> None:
        for old, new, message in BREAKS:
            for action in ("check", "record"):
                with self.subTest(message, action=action):
                    self.assertIn(message, self.run_on(action, HEADER.replace(old, new)) or "")
                    self.assertEqual(self.record.read_text(), self.released)

    def test_an_addition_fails_until_it_is_recorded(self) -> None:
        for old, new, message in ADDITIONS:
            with self.subTest(message):
                self.record.write_text(self.released)
                header = HEADER.replace(old, new)
                self.assertIn(message, self.run_on("check", header) or "")
                self.assertIsNone(self.run_on("record", header))
                self.assertIsNone(self.run_on("check", header))


if __name__ == "__main__":
    unittest.main()
