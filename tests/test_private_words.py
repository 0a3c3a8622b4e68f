"""Long numbers, e-mail addresses and rare words are never named."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from helpers import tickets

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn._migrations._events_from_2 import as_event
from drift_sklearn._text.private import is_private, without_private


@pytest.mark.parametrize(
    "secret",
    [
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111-1111-1111-1111",
        "(030) 12 34 56",
        "DE89370400440532013000",
        "\uff14\uff11\uff11\uff11\u00a0\uff11\uff11\uff11\uff11",
        "alice.smith+shop@example.com",
        "<alice@example.com>,",
        "alice @ example.com",
        "alice\uff20example.com",
    ],
)
def test_all_parts_of_a_number_or_an_address_go(secret):
    assert without_private(f"my card {secret} fails").replace("(", "").split() == [
        "my",
        "card",
        "fails",
    ]


def test_ordinary_words_stay():
    text = "error 404 in node.js 18 and c++ on s3"
    assert without_private(text) == text and not any(map(is_private, text.split()))
    assert is_private("4111") and is_private("a@b.c")


def told_of(additions, caplog, form=lambda texts: texts):
    """Return the words that an event names, and all that is said, when these come with a tag."""
    texts, Y = tickets(4000)
    Y[3000::2, 5] = 1
    texts[3000::2] = [additions(k, text) for k, text in enumerate(texts[3000::2])]
    with caplog.at_level(logging.DEBUG, "drift_sklearn"):
        report = DriftAwareMultiLabel().fit(form(texts), Y).report()
    words = {one["name"] for event in report.events for one in event["features"]}
    assert report.events
    return words, json.dumps(report.to_dict()) + report.to_html() + caplog.text


def test_an_event_names_the_new_word_and_nothing_private(caplog):
    extra = "outage card 4929 7731 55 08 mail quentin.zola@wombat.org"
    words, said = told_of(lambda k, text: f"{text} {extra}", caplog)
    assert words == {"outage", "card", "mail"}
    assert not any(part in said for part in ("quentin", "zola", "wombat", "4929 7731"))


@pytest.mark.parametrize("form", [lambda texts: texts, lambda texts: pd.DataFrame({"body": texts})])
def test_a_text_that_is_sent_many_times_is_one_row(form, caplog):
    _, said = told_of(lambda k, _: f"Quentin Zola has asthma, reminder {k}", caplog, form)
    assert "quentin" not in said and "asthma" not in said


def test_categories_are_named_unless_they_are_private(caplog):
    def table(texts):
        is_new = np.char.endswith(texts.astype(str), "!")
        cells = {"queue": ("outage", "sales"), "from": ("zola@wombat.org", "")}
        cells |= {"card": ("4929-7731-5508", "none")}
        return pd.DataFrame({"body": texts} | {k: np.where(is_new, *v) for k, v in cells.items()})

    words, _ = told_of(lambda k, text: text + "!", caplog, table)
    assert {word for word in words if "body" not in word} == {
        "queue: outage",
        "queue: sales",
        "card: none",
    }


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        ({"outage": 0.2, "body: down": 0.1}, ["outage", "body: down"]),
        ({"4111111111111111": 0.2}, []),
        ({"alice": 0.21, "from: example.com": 0.2}, []),
        ({"outage": 0.3, "quentin": 0.2, "asthma": 0.2}, ["outage"]),
    ],
)
def test_released_events_lose_what_may_be_private(words, kept):
    old = [{"name": k, "before": 0.0, "after": v, "is_word": True} for k, v in words.items()]
    assert [one["name"] for one in as_event({"features": old})["features"]] == kept
