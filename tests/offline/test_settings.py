# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual says of each flag and setting what agent/config/settings.c does with it."""
import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
SECTIONS = {"HONOURED": ["Flags", "The file"], "IGNORED": ["Ignored"], "REFUSED": ["Refused"]}


def names_in_the_table(macro):
    source = (TOP / "agent/config/settings.c").read_text()
    rows = re.findall(macro + r'(?:_LIST)?\((?:NULL|"(.*?)"), (?:NULL|"(.*?)"),', source)
    if macro == "HONOURED":
        rows += [("", flag) for flag in re.findall(r'\{ "(.*?)", FLAG_', source)]
    return {name for name, _ in rows if name} - {"apiVersion", "kind"} | {f"--{flag}" for _, flag in rows if flag}


def names_in_the_manual(heading):
    """From the columns of names, in the section's first table."""
    section = (TOP / "docs/reference/configuration.md").read_text().split(f"\n## {heading}\n")[1]
    rows = [row.split(" | ") for row in re.search(r"(?:^\|.*\n)+", section, re.M)[0].splitlines()]
    columns = 2 if heading == "The file" else 1
    return {name for row in rows for name in re.findall(r"`([^` ]+)[^`]*`", " ".join(row[:columns]))}


def test_the_manual_agrees_with_the_table():
    for macro, headings in SECTIONS.items():
        assert set().union(*map(names_in_the_manual, headings)) == names_in_the_table(macro), macro
