"""A tagging service in FastAPI, around one saved model. `a_year_of_tickets.py` puts it to work.

    MODEL=tagger.joblib uvicorn tagging_service:from_environment --factory

Run one worker, since the model lives in the process. There is no login: put it behind yours.
"""

import os
import threading
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path

import joblib
from fastapi import FastAPI
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel


class Ticket(BaseModel):
    id: str
    text: str
    time: datetime | None = None


class ClosedTicket(Ticket):
    tags: list[str]


def columns(tickets, *names):
    return ([getattr(ticket, name) for ticket in tickets] for name in names)


def make_service(path):
    model, saving = joblib.load(path), threading.Lock()

    def save():
        """Replace the file in one step, so that a crash keeps the last checkpoint."""
        with saving:
            joblib.dump(model, draft := Path(path).with_suffix(".tmp"))
            draft.replace(path)

    @asynccontextmanager
    async def lifespan(_):
        yield
        save()

    service = FastAPI(title="Ticket tagger", lifespan=lifespan)

    @service.exception_handler(ValueError)
    def refuse(_, error):  # a call that fails has changed nothing
        return JSONResponse({"detail": str(error)}, 422)

    @service.post("/suggest")
    def suggest(tickets: list[Ticket]) -> list[list[str]]:
        texts, ids, times = columns(tickets, "text", "id", "time")
        return model.monitor(texts, ids=ids, time=None if None in times else times)

    @service.post("/close")
    def close(tickets: list[ClosedTicket]) -> None:
        """Send whatever tags the tickets hold, checked or not. Send them again to correct them."""
        texts, tags, ids = columns(tickets, "text", "tags", "id")
        model.partial_fit(texts, tags, ids=ids)

    @service.post("/explain")
    def explain(ticket: Ticket) -> dict:
        return model.explain([ticket.text], k=3)[0]

    @service.post("/rename")
    def rename(names: dict[str, str]) -> None:
        model.rename_labels(names)
        save()

    @service.post("/retire")
    def retire(names: list[str]) -> None:
        model.retire_labels(names)
        save()

    @service.post("/forget")
    def forget(ids: list[str]) -> None:
        model.forget(ids)
        save()  # the old file still holds the tickets

    @service.post("/checkpoint")
    def checkpoint() -> None:
        save()

    @service.get("/health")
    def health() -> dict:
        return model.report().to_dict()

    @service.get("/report", response_class=HTMLResponse)
    def report() -> str:
        return model.report().to_html()

    return service


def from_environment():
    return make_service(os.environ["MODEL"])
