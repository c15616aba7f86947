import runpy
from pathlib import Path

PROJECT = Path(__file__).parent.parent


def test_the_catalogue_page_is_fresh():
    page = runpy.run_path(str(PROJECT / "scripts/catalogue_page.py"))["page"]
    saved = (PROJECT / "docs/catalogue.md").read_text(encoding="utf-8")
    assert saved == page(), "Run `make catalogue`."
