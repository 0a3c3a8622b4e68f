"""The report's page, as a real browser shows it."""

import os
import re
import shutil
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest
from helpers import as_tags, drifting, steady
from selenium import webdriver
from selenium.webdriver.common.by import By

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.evaluation import report_from_log
from drift_sklearn.learners import OnlineLogistic

SCREENS = {"phone": (320, 568), "tablet": (740, 1024), "desktop": (1280, 720)}
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)
HOSTILE = ["<script>document.title=1</script>", '"><img src=x>', "{{ 7 * 7 }}", "</style>&", "$x$"]
AWKWARD = ["W" * 300, "long name " * 40, "استرداد الأموال", "החזר כספי", "請求書の再発行について"]
JARGON = re.compile("challeng|AllRound|CSDD|LD3|LabelScan|F1|detector", re.IGNORECASE)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        is_required = os.environ.get("DRIFT_SKLEARN_REQUIRE_BROWSER")
        (pytest.fail if is_required else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, *["--no-sandbox"] * is_root):
        options.add_argument(flag)
    # Given a driver, Selenium never starts its manager, which downloads and sends statistics.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


@pytest.fixture
def show(browser, tmp_path):
    def show(html, screen="desktop"):
        width, height = SCREENS[screen]
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        (tmp_path / "page.html").write_text(html, "utf-8")
        browser.get((tmp_path / "page.html").as_uri())
        return browser

    return show


def drifted(names, step=None, id_prefix=None):
    X, Y = drifting(2600, change="frequencies")
    time = step and [datetime(2026, 1, 1) + row * step for row in range(len(Y))]
    ids = id_prefix and [f"{id_prefix}{row}" for row in range(len(Y))]
    return DriftAwareMultiLabel().fit(X, as_tags(Y, names), time=time, ids=ids).report()


def broken(rows):
    X, Y = steady()
    Y[rows] = 0
    time = np.datetime64("2026-01-01") + np.arange(len(Y)) * np.timedelta64(2, "h")
    return DriftAwareMultiLabel().fit(X, Y, time=time).report()


def logged(names, id_prefix, has_labels=True):
    """A tagger that runs elsewhere, and loses most of its tags from row 4,000 on."""
    _, Y = steady(5000)
    kept = np.random.default_rng(0).random(Y.shape) < np.repeat([[0.9], [0.2]], [4000, 1000], 0)
    time = np.datetime64("2026-01-01") + np.arange(len(Y)) * np.timedelta64(1, "m")
    ids = [f"{id_prefix}{row}" for row in range(len(Y))]
    true = as_tags(Y, names) if has_labels else None
    return report_from_log(as_tags(Y * kept, names), true, time=time, ids=ids)


def unused():
    return DriftAwareMultiLabel.from_fitted(OnlineLogistic().fit(*steady(100))).report()


def crowded():
    """Hundreds of events, of which the oldest are the serious ones."""
    report = report_of("undated")
    kinds = [("act", True)] * 4 + [("act", False)] * 40 + [("watch", True), ("ok", False)] * 100
    events = [
        report.events[0]
        | {"severity": severity, "is_open": is_open, "title": f"Event {k}"}
        | {"start": 10 * k, "index": 10 * k + 30, "until": None}
        for k, (severity, is_open) in enumerate(kinds)
    ]
    return replace(report, events=events, status="act")


REPORTS = {
    "no rows": unused,
    "one row": lambda: report_from_log([["a"]], [["a", "b"]]),
    "no events": lambda: DriftAwareMultiLabel().fit(*steady(300)).report(),
    "no labels": lambda: logged(AWKWARD, "T-", has_labels=False),
    "undated": lambda: drifted("abcde"),
    "hostile": lambda: drifted(HOSTILE, timedelta(hours=3), "<img src=x>"),
    "awkward": lambda: logged(AWKWARD, "9f" * 100),
    "broken": lambda: broken(slice(3000, None)),
    "mended": lambda: broken(slice(2000, 3000)),
    "crowded": crowded,
}


@cache
def report_of(name):
    return REPORTS[name]()


@cache
def page_of(name):
    return report_of(name).to_html()


def boxes(page, selector):
    """Return the left, top, right and bottom of each matching element that is shown."""
    script = """return [...document.querySelectorAll(arguments[0])]
        .filter(one => one.checkVisibility()).map(one => one.getBoundingClientRect())
        .map(box => [box.left, box.top, box.right, box.bottom])"""
    return np.reshape(page.execute_script(script, selector), (-1, 4))


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(one => one.innerText)"
    return page.execute_script(script, selector)


def unfold(page):
    page.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")


def overflow(page, selector="html"):
    element = page.find_element(By.CSS_SELECTOR, selector)
    return element.get_property("scrollWidth") - element.get_property("clientWidth")


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", REPORTS)
def test_the_page_fits_the_screen_and_leads_with_the_verdict(show, name, screen):
    report, page = report_of(name), show(page_of(name), screen)
    assert texts(page, ".reason, .advice") == [report.reason, f"What to do: {report.advice}"]
    top = boxes(page, "h1, .reason, .advice")
    assert len(top) == 3 and top[:, 3].max() <= SCREENS[screen][1]
    assert not JARGON.search(texts(page, "body")[0]) and not overflow(page)
    unfold(page)
    assert not overflow(page) and "None" not in texts(page, "body")[0]
    ticks = boxes(page, ".tick")
    overlaps = (ticks[:, np.newaxis, :2] < ticks[:, 2:]).all(axis=2)
    assert (overlaps & overlaps.T).sum() == len(ticks) and (ticks[:, 0] >= 0).all()


@pytest.mark.parametrize("screen", ["phone", "desktop"])
def test_a_card_is_short_until_its_detail_is_opened(show, screen):
    event, page = report_of("hostile").events[-1], show(page_of("hostile"), screen)
    card = page.find_element(By.CSS_SELECTOR, ".event")
    for part in (event["title"], event["advice"], *event["examples"], f"{event['time']:%Y-%m-%d}"):
        assert part in card.text
    assert event["examples"] and len(boxes(page, ".event .picture :is(.plot, .pair)"))
    assert event["text"] not in card.text and card.size["height"] < SCREENS[screen][1]
    card.find_element(By.TAG_NAME, "summary").click()
    assert event["text"] in card.text


def test_a_loss_shows_its_examples_at_the_top_and_its_tags_unfolded(show):
    report, page = report_of("awkward"), show(page_of("awkward"), "phone")
    assert texts(page, "h1") == ["Action needed"]
    assert texts(page, ".verdict .id") == list(report.events[-1]["examples"]) != []
    needy = [row["label"].strip() for row in report.labels if row["attention"]]
    assert [name.strip() for name in texts(page, ".tags > .rows .name")] == needy != []


def test_users_text_stays_text_and_nothing_is_fetched(show):
    page = show(page_of("hostile"))
    unfold(page)
    assert set(HOSTILE) <= set(texts(page, "bdi"))
    assert not page.find_elements(By.CSS_SELECTOR, "script, img, [src], [href]")
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_lines_agree_with_the_axis_and_break_where_nothing_was_scored(show):
    report, page = report_of("undated"), show(page_of("undated"))
    low, *_, high = (int(text[:-1]) / 100 for text in texts(page, ".scores .level"))
    for name, share in (("precision", report.precision), ("recall", report.recall)):
        (line,) = page.find_elements(By.CSS_SELECTOR, f".scores polyline.{name}")
        heights = [float(point.split(",")[1]) for point in line.get_dom_attribute("points").split()]
        assert np.interp(heights, [0, 100], [high, low]).mean() == pytest.approx(share, abs=0.01)
    assert len(boxes(show(page_of("mended")), ".scores polyline.recall")) == 2


def test_serious_events_come_first_and_none_is_left_out(show):
    page = show(page_of("crowded"))
    assert len(boxes(page, ".event.act:not(.over)")) == 4 and len(boxes(page, ".event")) < 15
    assert texts(page, "h4")[:4] == [f"Event {k}" for k in (3, 2, 1, 0)]
    unfold(page)
    assert sorted(texts(page, ".event.act h4")) == sorted(f"Event {k}" for k in range(44))
    assert "remaining 70" in texts(page, ".events")[0]


def test_severity_can_be_told_without_colour(show):
    page, words, shapes = show(page_of("crowded")), set(), set()
    for severity in ("ok", "watch", "act"):
        badge = page.find_element(By.CSS_SELECTOR, f".event.{severity} .badge")
        words.add(badge.text)
        shapes.add(badge.find_element(By.TAG_NAME, "svg").get_property("innerHTML"))
    assert len(words) == len(shapes) == 3


def test_in_a_notebook_it_fits_its_cell_and_leaves_the_rest_alone(show):
    around = '<!DOCTYPE html><meta charset="utf-8"><h2 class="note act" id="own">Notes</h2>'
    before = boxes(show(around), "#own")
    cell = f'<div id="cell" style="width:340px">{report_of("awkward")._repr_html_()}</div>'
    page = show(around + cell)
    assert not overflow(page, "#cell") and len(boxes(page, ".scores .when")) == 2
    assert np.array_equal(boxes(page, "#own")[:, [0, 1, 3]], before[:, [0, 1, 3]])
