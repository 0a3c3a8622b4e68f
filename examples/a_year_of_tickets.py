"""A year of a support team's tagger, on generated tickets, through `tagging_service.py`.

Tickets close a week late, and half of them unchecked. An import breaks in April, a tag is renamed
in July, a customer is erased in September, and the service is restarted in October. It writes
export.csv, tagger.joblib and report.html, and needs fastapi, httpx and the `demo` extra.
"""

from datetime import datetime, timedelta
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from fastapi.testclient import TestClient
from tagging_service import make_service

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_tags

TOPICS = {
    "billing": "invoice refund charged payment receipt card price plan",
    "login": "password locked reset signin code account email verify",
    "shipping": "parcel courier delayed tracking address delivery lost customs",
    "bug": "crash error freezes blank broken screen update button",
    "export": "download spreadsheet report columns file backup archive csv",
    "mobile": "phone tablet android iphone app notification offline sync",
}
SMALL_TALK = "hello please help thanks today again since urgent my the cannot why team issue"
NEW_YEAR, A_DAY, DAYS_OPEN, UNCHECKED = datetime(2026, 1, 1), 60, 7, 0.5
BROKEN = datetime(2026, 4, 14), datetime(2026, 5, 6)
RENAMED, ERASED, RESTARTED = datetime(2026, 7, 1), datetime(2026, 9, 15), datetime(2026, 10, 20)
CUSTOMER, MODEL = "customer7f3a", Path("tagger.joblib")


def tickets_of(day, rng):
    """Return a day's tickets. A text hints at its topics, and now and then at another."""
    tickets = []
    for number in range(A_DAY):
        tags = rng.choice(list(TOPICS), rng.integers(1, 3), replace=False).tolist()
        hints = [tag for tag in tags for _ in range(rng.integers(3))] + [rng.choice(list(TOPICS))]
        hints += tags
        words = [rng.choice(TOPICS[tag].split()) for tag in hints]
        words += rng.choice(SMALL_TALK.split(), 4).tolist()
        text, time = " ".join(rng.permutation(words)), day + timedelta(minutes=20 * number)
        id_ = f"T-{day:%y%m%d}-{number}"
        tickets.append({"id": id_, "text": text, "time": time.isoformat(), "tags": tags})
    return tickets


def train_on_an_export(rng):
    days = pd.date_range(end=NEW_YEAR - timedelta(1), periods=90).to_pydatetime()
    export = pd.DataFrame([ticket for day in days for ticket in tickets_of(day, rng)])
    export.assign(tags=export.tags.str.join("|")).to_csv("export.csv", index=False)

    history = load_tags("export.csv", text="text", tags="tags", time="time", ids="id")
    model = DriftAwareMultiLabel(threshold="f1_micro", min_precision=0.9)
    model.fit(history.data, history.target, ids=history.ids, time=history.time)
    joblib.dump(model, MODEL)


class Team:
    """Opens and closes tickets. It also knows the true tags, to check on the service."""

    def __init__(self, rng):
        self.rng, self.open, self.of_customer, self.names = rng, [], [], {}
        self.n_right = self.n_served = self.n_true = 0

    def work(self, day, service):
        def post(path, body):
            return service.post(path, json=body).raise_for_status().json()

        if day == RENAMED:
            self.names = {"login": "account"}
            post("/rename", self.names)
        if day == ERASED:
            found = CUSTOMER.encode() in (post("/checkpoint", None) or MODEL.read_bytes())
            post("/forget", self.of_customer)
            print(f"The customer is in the file: {found} before erasure, and ", end="")
            print(f"{CUSTOMER.encode() in MODEL.read_bytes()} after it.")
        tickets = tickets_of(day, self.rng)
        if day.month == 8 and day.day % 5 == 0:
            tickets[0]["text"] += f" regards {CUSTOMER}"
            self.of_customer.append(tickets[0]["id"])
        for ticket, served in zip(tickets, post("/suggest", tickets), strict=True):
            true = {self.names.get(tag, tag) for tag in ticket["tags"]}
            self.n_right += len(true.intersection(served))
            self.n_served, self.n_true = self.n_served + len(served), self.n_true + len(true)
            ticket["tags"] = served if self.rng.random() < UNCHECKED else sorted(true)
        self.open.append(tickets)
        if len(self.open) > DAYS_OPEN:
            closed = self.open.pop(0)
            is_broken = BROKEN[0] <= day < BROKEN[1]  # the import drops all tags
            post("/close", [ticket | {"tags": []} for ticket in closed] if is_broken else closed)
        if day.is_month_end:
            health = service.get("/health").json()
            print(f"{day:%B}: {health['status']}. {health['reason']}")


def main():
    train_on_an_export(rng := np.random.default_rng(0))
    team, days = Team(rng), pd.date_range(NEW_YEAR, periods=365)
    for part in (days[days < RESTARTED], days[days >= RESTARTED]):
        with TestClient(make_service(MODEL)) as service:  # it saves the model as it stops
            print(f"The service starts on {part[0]:%Y-%m-%d}.")
            for day in part:
                team.work(day, service)
            Path("report.html").write_text(service.get("/report").text, encoding="utf-8")
            why = service.post("/explain", json={"id": "", "text": "password reset is locked"})
    for tag, reasons in why.json().items():
        words = [word for word, _ in reasons["features"]]
        print(f"A ticket gets {tag!r} for {words}, like {reasons['similar_ids']}.")
    print(f"True precision: {team.n_right / team.n_served:.3f}")
    print(f"True recall: {team.n_right / team.n_true:.3f}")


if __name__ == "__main__":
    main()
