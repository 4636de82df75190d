"""The manual's pages, taken apart: fenced blocks, commands, links and anchors."""

import re
from dataclasses import dataclass
from pathlib import Path

from tests.checkout import CHECKOUT

PAGES = sorted([CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/**/README.md")])
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def name_of(page):
    return str(page.relative_to(CHECKOUT))


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"

    @property
    def label(self):
        """The comment on its first line."""
        return self.text.partition("\n")[0].removeprefix("# ") if self.text.startswith("# ") else None

    def commands(self):
        """Each shell command, with the output shown for it."""
        text = self.text.replace("\\\n", " ")
        if self.language in ("sh", "bash", "shell"):
            return [(line, "") for line in text.splitlines() if line.strip() and not line.startswith("#")]
        if self.language in ("console", "text"):
            return [tuple(each.split("\n", 1)) for each in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
        return []


def blocks_of(page):
    text = page.read_text()
    return [
        Block(page, text.count("\n", 0, found.start()) + 1, found[2], re.sub(f"(?m)^{found[1]}", "", found[3]))
        for found in _FENCED.finditer(text)
    ]


def links_of(page):
    """Those within the checkout."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", _prose(page)))
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _prose(page):
    return _FENCED.sub("", page.read_text())
