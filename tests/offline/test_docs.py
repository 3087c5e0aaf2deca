# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's links lead to files and headings that exist, and its first example shows what keelctl prints."""
import re
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", TOP / "CONTRIBUTING.md", TOP / "CHANGELOG.md", *sorted(TOP.glob("docs/**/*.md"))]


def prose(page):
    """The page without its code blocks, in which a comment would look like a heading."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page))]
    assert links
    assert [f"{page.relative_to(TOP)}: {link}" for page, link in links if not resolves(page, link)] == []


def test_the_pages_for_developers_name_files_and_functions_that_exist():
    text = prose(TOP / "CONTRIBUTING.md") + prose(TOP / "docs/internals/architecture.md")
    files = set(re.findall(r"`([\w/-]+\.(?:[ch]|md|py))`", text))
    functions = set(re.findall(r"`(\w+)\(\)`", text))
    source = "".join(path.read_text() for path in TOP.glob("agent/**/*.c"))

    assert files and functions
    assert [name for name in files if not (TOP / name).exists() and not (TOP / "agent" / name).exists()] == []
    assert [name for name in functions if not re.search(rf"\b{name}\(", source)] == []


def test_getting_started_shows_what_keelctl_prints(keelctl):
    page = (TOP / "docs/using/getting-started.md").read_text()
    Path("hello.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    examples = re.findall(r"^\$ keelctl (.*)\n((?:[^$`\n].*\n)+)", page, re.M)

    assert len(examples) == 2
    for command, output in examples:
        assert keelctl(*command.split()) == output
