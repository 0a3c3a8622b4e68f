"""Replay a stream with and without the wrapper, and say what drifted and what was done."""

import argparse
import re
import warnings
from functools import partial

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_arff, load_tags, make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.plotting import DriftDisplay

PARAMETER = r"[Pp]ass (separator|date_format|delimiter|quoted|encoding)"


def count_or_path(text):
    return int(text) if text.lstrip("+-").isdigit() else text


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", help="CSV, JSON, Parquet or ARFF; by default a stream is generated"
    )
    parser.add_argument("--date", help="the column of dates; by default 'date', if there is one")
    parser.add_argument("--text", default="text", help="the columns of texts, as in title,body")
    parser.add_argument("--tags", default="tags", help="the column of tags")
    parser.add_argument("--separator", help="what stands between two tags")
    parser.add_argument("--delimiter", help="what stands between two columns")
    parser.add_argument("--quoted", choices=["True", "False"], help="whether quotes enclose cells")
    parser.add_argument("--date-format", help="how dates are written, as in %%d/%%m/%%Y")
    parser.add_argument("--encoding", default="utf-8", help="the file's encoding")
    parser.add_argument(
        "--labels", type=count_or_path, help="ARFF: n for the first n columns, -n, or an XML file"
    )
    parser.add_argument("--plot", metavar="PNG", help="save a picture (needs the plot extra)")
    parser.add_argument("--report", metavar="HTML", help="save a report (needs the plot extra)")
    return parser.parse_args()


def read_stream(options):
    if options.file is None:
        stream = make_drifting_stream(random_state=0)
        print(f"A generated stream, which drifts at rows {stream.drift_points.tolist()}.")
        return stream
    if ".arff" in options.file.lower() or options.labels is not None:
        return load_arff(options.file, labels=options.labels)
    load = partial(
        load_tags,
        options.file,
        text=options.text.split(","),
        tags=options.tags,
        separator=options.separator,
        date_format=options.date_format,
        delimiter="\t" if options.delimiter == r"\t" else options.delimiter,
        quoted=options.quoted and options.quoted == "True",
        encoding=options.encoding,
    )
    try:
        stream = load(time=options.date or "date")
    except ValueError as error:
        if options.date or "no column 'date'" not in str(error):
            raise
        stream = load()
        print("No column of dates was named, so the rows are replayed in the file's order.")
    if not any(stream.target):
        raise ValueError(f"No row has a tag in {options.file}.")
    return stream


def main():
    options = parse_options()
    warnings.showwarning = lambda message, *_: print(f"Note: {message}")
    models = {
        "with the wrapper": DriftAwareMultiLabel(threshold="f1_micro"),
        "without the wrapper": OnlineLogistic(),
    }
    try:
        stream = read_stream(options)
    except (OSError, ValueError) as error:
        message = str(error)
        if parameter := re.search(PARAMETER, message):
            name = parameter[1]
            message += f"\nHere, that is --{name.replace('_', '-')}, or {name.upper()} for make."
        raise SystemExit(message) from None
    runs = {
        name: evaluate_prequential(model, stream.data, stream.target, time=stream.get("time"))
        for name, model in models.items()
    }
    model = runs["with the wrapper"].estimator
    print(f"{model.n_samples_seen_:,} rows and {len(model.label_names_):,} labels.")
    print(f"\nEvents: {len(model.drift_events_)}")
    for event in model.drift_events_:
        print(f"- {event}")
    print("\nThe wrapper both adapts to drift and tunes the threshold.")
    for name, run in runs.items():
        print(f"Micro-F1 {name}: {run.scores['f1_micro']:.3f}")

    if options.plot:
        display = DriftDisplay.from_results(runs, drift_points=stream.get("drift_points"))
        display.figure_.savefig(options.plot)
        print(f"Saved {options.plot}")
    if options.report:
        model.report().to_html(options.report)
        print(f"Saved {options.report}")


if __name__ == "__main__":
    main()
