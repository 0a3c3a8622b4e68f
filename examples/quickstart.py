"""Run a stream with and without the wrapper, and print what drifted and what was done."""

import argparse
import warnings

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_arff, make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import OnlineLogistic
from drift_sklearn.plotting import DriftDisplay


def count_or_path(text):
    return int(text) if text.lstrip("+-").isdigit() else text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arff", nargs="?", help="an ARFF file; by default a stream is generated")
    parser.add_argument(
        "--labels", type=count_or_path, help="n for the first n columns, -n for the last, or XML"
    )
    parser.add_argument("--plot", metavar="PNG", help="save a picture (needs the plot extra)")
    options = parser.parse_args()
    warnings.showwarning = lambda message, *_: print(f"Note: {message}")

    if options.arff is None:
        stream = make_drifting_stream(random_state=0)
        print(f"A generated stream, which drifts at rows {stream.drift_points.tolist()}.")
    else:
        try:
            stream = load_arff(options.arff, labels=options.labels)
        except (OSError, ValueError) as error:
            parser.exit(1, f"{error}\n")
    X, Y = stream.data, stream.target
    print(
        f"{len(Y):,} rows, {X.shape[1]:,} features, {Y.shape[1]} labels, "
        f"{Y.sum(axis=1).mean():.3f} labels per row."
    )

    wrapped = evaluate_prequential(DriftAwareMultiLabel(), X, Y)
    bare = evaluate_prequential(OnlineLogistic(), X, Y)
    print(f"\nAlarms: {len(wrapped.drift_events)}")
    for event in wrapped.drift_events:
        print(f"- {event}")
    print(f"\nMicro-F1 with the wrapper:    {wrapped.scores['f1_micro']:.3f}")
    print(f"Micro-F1 without the wrapper: {bare.scores['f1_micro']:.3f}")

    if options.plot:
        runs = {"with the wrapper": wrapped, "without": bare}
        display = DriftDisplay.from_results(runs, drift_points=stream.get("drift_points"))
        display.figure_.savefig(options.plot)
        print(f"\nSaved {options.plot}")


if __name__ == "__main__":
    main()
