"""Replay a stream with and without the wrapper, and say what drifted and what was done."""

import argparse
import warnings
from functools import partial

from sklearn.utils import Bunch

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_arff, make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.plotting import DriftDisplay


def count_or_path(text):
    return int(text) if text.lstrip("+-").isdigit() else text


def read_csv(path, date, text, tags, separator, delimiter):
    """Return the rows of a CSV file in time order."""
    import pandas as pd

    read = partial(pd.read_csv, path, sep=delimiter, skipinitialspace=True)
    header = list(read(nrows=0))
    columns = {name.strip().casefold(): name for name in header} | {name: name for name in header}
    for name in (date, text, tags):
        if name not in columns and name.casefold() not in columns:
            raise ValueError(
                f"It has no column {name!r}, only {header}. Name the columns with --date, --text "
                "and --tags, and what stands between them with --delimiter."
            )
    date, text, tags = (columns.get(one) or columns[one.casefold()] for one in (date, text, tags))
    # Every cell stays text, so that a tag such as "null" or "007" is kept as it is.
    table = read(dtype=str, keep_default_na=False, index_col=False).fillna("")
    table = table[table.ne("").any(axis=1)]
    time = pd.to_datetime(table[date].str.strip(), format="ISO8601", utc=True, errors="coerce")
    if time.isna().any():
        row = time.isna().idxmax()
        raise ValueError(f"Row {row + 1} has {table[date][row]!r}, not a date such as 2026-01-31.")
    time = time.sort_values(kind="stable")
    table = table.loc[time.index]
    lists = [[tag for tag in map(str.strip, cell.split(separator)) if tag] for cell in table[tags]]
    if not any(lists):
        raise ValueError("No row has a tag.")
    return Bunch(data=table[text], target=lists, time=time)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="CSV or ARFF; by default a stream is generated")
    parser.add_argument("--date", default="date", help="the CSV's column of dates")
    parser.add_argument("--text", default="text", help="the CSV's column of texts")
    parser.add_argument("--tags", default="tags", help="the CSV's column of tags")
    parser.add_argument("--separator", default="|", help="what stands between two tags")
    parser.add_argument("--delimiter", default=",", help="what stands between two columns")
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
    columns = options.date, options.text, options.tags
    return read_csv(options.file, *columns, options.separator, options.delimiter)


def main():
    options = parse_options()
    warnings.showwarning = lambda message, *_: print(f"Note: {message}")
    warnings.filterwarnings("error", "Length of header")  # pandas would drop the extra cells
    models = {
        "with the wrapper": DriftAwareMultiLabel(threshold="f1_micro"),
        "without the wrapper": OnlineLogistic(),
    }
    try:
        stream = read_stream(options)
    except (OSError, ValueError, EOFError, Warning) as error:
        raise SystemExit(f"Cannot read {options.file}: {error}") from None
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
