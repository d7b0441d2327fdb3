"""The links of the README and the manual lead somewhere."""

import re

import pytest
from harness.cluster import ROOT

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page))


@pytest.mark.unsanitized
def test_every_link_has_its_file_and_heading_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for path, anchor in links(page):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
    assert set(PAGES[1:]) <= {ROOT / path for path, _ in links(PAGES[0])}
