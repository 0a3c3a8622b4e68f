"""Text, sentence embeddings, and both side by side: micro-F1, and time without the encoder."""

import pickle
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
from streams import dated, serve_in_batches
from tables import print_sections, table
from tags import tag_scores

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.learners import OnlineLogistic

sys.path.append(str(Path(__file__).parents[1]))
from sentence_embeddings import new_tagger, with_vectors

STREAMS = "rails", "arxiv", "physics"
N_ROWS, N_HISTORY = 16_000, 3000
ROWS_TIMED = {1: 200, 100: 2000, 10_000: 10_000}  # for each size of call


def wrapped():
    return DriftAwareMultiLabel(threshold="f1_micro")


@cache
def latest(name):
    """Return frames of the text, the vectors and both; the tags; and the encoder's µs a row."""
    texts, tags, _ = (column[-N_ROWS:] for column in dated(name))
    with_vectors(["This loads the encoder."])
    began = time.process_time()
    both = with_vectors(texts)
    micros = (time.process_time() - began) / N_ROWS * 1e6
    return (both[["text"]], both.drop(columns="text"), both), tags, micros


def micro_f1(model, X, tags):
    served = serve_in_batches(model.fit(X[:100], tags[:100]), X, tags)
    return tag_scores(tags, [[]] * 100 + [row for batch in served for row in batch])[0]


def accuracy():
    rows = []
    for name in STREAMS:
        frames, tags, micros = latest(name)
        runs = [*((wrapped(), X) for X in frames), (new_tagger(), frames[0]["text"].tolist())]
        scores = [micro_f1(model, X, tags) for model, X in runs]
        sizes = " / ".join(f"{len(pickle.dumps(model)) / 1e6:.0f}" for model, _ in runs)
        rows.append([name, pd.Series(tags).explode().nunique(), *scores, sizes, f"{micros:,.0f}"])
    header = ["Text", "Vectors", "Both", "Both, in a pipeline", "Saved MB", "Encoder, µs a row"]
    table(f"Micro-F1 on the last {N_ROWS:,} rows", ["Stream", "Tags", *header], rows)


def micros_a_row(new_model, X, tags, size):
    """Serve each call's rows, and then learn them."""
    model = new_model().fit(X[:N_HISTORY], tags[:N_HISTORY])
    serve = getattr(model, "monitor", model.predict)
    starts = range(N_HISTORY, N_HISTORY + ROWS_TIMED[size], size)
    calls = [(X[start : start + size], tags[start : start + size]) for start in starts]
    began = time.process_time()
    for rows, their_tags in calls:
        serve(rows)
        model.partial_fit(rows, their_tags)
    return (time.process_time() - began) / ROWS_TIMED[size] * 1e6


def speed():
    rows = []
    for name in STREAMS:
        frames, tags, _ = latest(name)
        for kind, new_model in (("bare", OnlineLogistic), ("wrapped", wrapped)):
            for size in ROWS_TIMED:
                runs = [[micros_a_row(new_model, X, tags, size) for X in frames] for _ in range(2)]
                text, vectors, both = micros = list(map(min, *runs))
                cells = (f"{one:,.0f}" for one in micros)
                rows.append([name, kind, f"{size:,}", *cells, f"{both / (text + vectors):.2f}"])
    header = ["Stream", "Model", "Rows in a call", "Text", "Vectors", "Both", "Both / sum of parts"]
    table("µs to serve a row of a pandas frame and then learn it", header, rows)


if __name__ == "__main__":
    print_sections(__doc__, accuracy, speed)
