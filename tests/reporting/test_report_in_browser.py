"""The report in Chromium. POLARS_EVAL_REQUIRE_BROWSER=1 makes a missing browser a failure."""

import os
import shutil
from importlib.util import find_spec

import polars as pl
import pytest

import polars_eval as pe

SCRIPT, FORMULA, QUOTED = "</script><b>", "=1+1", 'a"b\\c'
PHONE, DESKTOP = 360, 1200


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if not (path and find_spec("playwright")):
        required = os.environ.get("POLARS_EVAL_REQUIRE_BROWSER") == "1"
        (pytest.fail if required else pytest.skip)("needs Playwright, and chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path)
        yield launched
        launched.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open some HTML with no network. The test fails on any request, error or warning."""
    context = browser.new_context(offline=True, timezone_id="America/Los_Angeles")
    page, path, trouble = context.new_page(), tmp_path / "report.html", []
    page.on("console", lambda m: m.type in ("error", "warning") and trouble.append(m.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("request", lambda sent: sent.url == path.as_uri() or trouble.append(sent.url))

    def opened(html, width):
        path.write_text(html, encoding="utf-8")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        page.frames[-1].wait_for_selector("body[data-drawn]")
        return page.frames[-1]

    yield opened
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def steps():
    frame = pe.datasets.households(3, days=3, step="1h")
    homes = dict(zip(frame["household"].unique().sort(), [SCRIPT, FORMULA, QUOTED], strict=True))
    return frame.with_columns(
        pl.col("household").replace_strict(homes, return_dtype=pl.String),
        pl.col("config").cast(str).replace({"full": SCRIPT, "reduced": FORMULA}),
        pl.col("truth", "reported").cast(str).replace({"away": SCRIPT, "sleeping": FORMULA}),
        level=pl.int_range(pl.len()).over("config").sin(),
    ).rename({"household": SCRIPT})


def report_of(steps, kind):
    classes = [{"away": SCRIPT, "sleeping": FORMULA}.get(s, s) for s in pe.datasets.STATES]
    columns = {
        "belief": {"truth": "truth", "prediction": "belief", "classes": classes},
        "probability": {"truth": "visitor", "prediction": "visitor_probability"},
        "label": {"truth": "truth", "prediction": "reported", "abstain": "unknown"},
        "regression": {"truth": "level", "prediction": "visitor_probability"},
    }
    shared = {"unit": SCRIPT, "at": "at", "arm": "config", "reference": FORMULA, "title": SCRIPT}
    return pe.report(steps, **columns[kind], **shared)


@pytest.mark.parametrize(
    ("kind", "charts"), [("belief", 7), ("probability", 9), ("label", 5), ("regression", 6)]
)
def test_every_chart_draws_and_fits_a_phone(show, steps, kind, charts):
    page = show(report_of(steps, kind).html, PHONE)
    drawn = page.locator(".chart").all()
    assert len(drawn) == charts
    for chart in drawn:
        assert chart.locator(".role-mark > *").count() > 2
    overflowing = """[...document.querySelectorAll("html, .chart, figure > div, .card")]
        .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.textContent)"""
    assert page.evaluate(overflowing) == []


def test_markup_is_shown_as_text(show, steps):
    page = show(report_of(steps, "belief").html, DESKTOP)
    assert page.title() == page.inner_text("h1") == SCRIPT
    assert SCRIPT in page.inner_text(".answer")
    assert {SCRIPT, FORMULA, QUOTED} <= set(page.locator("td").all_inner_texts())
    heat_map = page.locator("figure", has_text="Accuracy by day")
    assert {SCRIPT, FORMULA, QUOTED} <= set(heat_map.locator("text").all_text_contents())
    assert "22 Mar" in heat_map.locator("text").all_text_contents()  # Whatever the reader's zone.
    page.locator("figure", has_text="Confusion matrix").first.locator(
        ".role-mark > path"
    ).first.hover(force=True)
    page.wait_for_selector("#vg-tooltip-element.visible")
    assert page.locator("#vg-tooltip-element .value").all_inner_texts()[:2] == [SCRIPT, SCRIPT]
    assert page.locator("b:not(.score > b)").count() == 0


def test_it_shows_itself_in_a_notebook(show, steps):
    frame = show(report_of(steps, "label")._repr_html_(), DESKTOP)
    assert frame.parent_frame is not None
    assert frame.locator(".chart svg").count() == 5
