import re

import pytest

from tests.compatibility import page
from tests.servers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
SOURCE = [path for app in ("protocols", "gateway", "routing", "accounts") for path in (ROOT / app).rglob("*.py")]


def test_the_compatibility_page_is_current():
    assert (ROOT / "docs/compatibility.md").read_text() == page(), "run `make docs`"


def anchors(path):
    headings = re.findall(r"^#+ (.+)$", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_error_code_is_documented():
    codes = {code for path in SOURCE for code in re.findall(r'Failure\(\s*(?:\d+|status),\s*"(\w+)"', path.read_text())}
    documented = (ROOT / "docs/errors.md").read_text()
    assert {code for code in codes if f"`{code}`" not in documented} == set()
