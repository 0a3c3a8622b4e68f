"""Tag raw Reuters-21578 news in time order, with labels that come late, and a restart half way.

The file is a CSV with the columns date, text and topics (separated by "|"). Reuters-21578 is
the work of Reuters Ltd., Carnegie Group and David D. Lewis, and is for research use only.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline

from drift_sklearn import CSDD, LD3, AnyOf, DriftAwareMultiLabel
from drift_sklearn.learners import OnlineLogistic

BATCH, DELAY = 100, 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", help="the path of reuters21578.csv.gz")
    news = pd.read_csv(parser.parse_args().csv, keep_default_na=False)
    text, topics = news["text"], news["topics"].str.get_dummies("|")
    logging.basicConfig(format="%(message)s")

    model = DriftAwareMultiLabel(
        make_pipeline(HashingVectorizer(n_features=2**16, alternate_sign=False), OnlineLogistic()),
        AnyOf([("ld3", LD3()), ("csdd", CSDD())]),
    )
    model.fit(text[:DELAY], topics[:DELAY])
    served, starts = [], range(DELAY, len(news), BATCH)
    for start in starts:
        served.append(model.monitor(text[start : start + BATCH]))
        if start >= 2 * DELAY:
            late = slice(start - DELAY, start - DELAY + BATCH)
            model.partial_fit(text[late], topics[late])
        if start == starts[len(starts) // 2]:
            with tempfile.TemporaryDirectory() as folder:
                joblib.dump(model, Path(folder, "checkpoint.joblib"))
                model = joblib.load(Path(folder, "checkpoint.joblib"))
            print(f"Resumed from a checkpoint on {news['date'][start][:10]}.", flush=True)

    for event in model.drift_events_:
        print(f"{news['date'][event.index][:10]}: {event.detector}, {event.outcome}")
    score = f1_score(topics[DELAY:], np.vstack(served), average="micro")
    print(f"Micro-F1 with labels {DELAY} stories late: {score:.3f}")


if __name__ == "__main__":
    main()
