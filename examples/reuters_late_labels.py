"""Tag raw Reuters-21578 news in time order, with labels that come late, and a restart half way.

The file is a CSV with the columns date, text and topics (separated by "|"). Reuters-21578 is
the work of Reuters Ltd., Carnegie Group and David D. Lewis, and is for research use only.
"""

import argparse
import tempfile
from pathlib import Path

import joblib

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_tags

BATCH, DELAY = 100, 500


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", help="the path of reuters21578.csv.gz")
    news = load_tags(parser.parse_args().csv, text="text", tags="topics", time="date")
    text, topics, dates, ids = news.data, news.target, news.time, range(len(news.data))

    model = DriftAwareMultiLabel(threshold="f1_micro")
    model.fit(text[:DELAY], topics[:DELAY], time=dates[:DELAY])
    starts = range(DELAY, len(text), BATCH)
    for start in starts:
        now = slice(start, start + BATCH)
        model.monitor(text[now], ids=ids[now], time=dates[now])
        if start >= 2 * DELAY:
            late = slice(start - DELAY, start - DELAY + BATCH)
            model.partial_fit(text[late], topics[late], ids=ids[late])
        if start == starts[len(starts) // 2]:
            with tempfile.TemporaryDirectory() as folder:
                joblib.dump(model, Path(folder, "checkpoint.joblib"))
                model = joblib.load(Path(folder, "checkpoint.joblib"))
            print(f"Resumed from a checkpoint on {dates[start].item():%Y-%m-%d}.", flush=True)

    report = model.report()
    print(report)
    print(f"Micro-F1 with labels {DELAY} stories late: {report.served_score:.3f}")


if __name__ == "__main__":
    main()
