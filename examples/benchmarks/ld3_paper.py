"""Rerun the study in Gulcan and Can, "Implicit Concept Drift Detection for Multi-label Data
Streams". Figures marked "paper" are quoted from its Tables 4 (ld3_published.csv), 6 and 7.
Its average ranks are among 16 detectors on 12 streams; ours, among 15 on 11.
"""

import csv
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from river import drift
from scipy import sparse
from scipy.special import expit
from scipy.stats import friedmanchisquare, rankdata
from sklearn.datasets import make_multilabel_classification
from sklearn.metrics import jaccard_score, precision_recall_fscore_support
from sklearn.naive_bayes import GaussianNB
from streams import DATA, EIGHT_SETS, SEVEN_SETS, load
from tables import beside, in_parallel, table

from drift_sklearn import CSDD, LD3, DriftAwareMultiLabel, LabelScan, Periodic, RiverDetector
from drift_sklearn.datasets import load_arff
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import IncrementalChain, NaiveBayesChain

STREAMS = (*EIGHT_SETS, "sudden", "incremental", "recurring")
DRIFT_POINTS = 4000, 10_000  # of the last three streams
METRICS = {
    "jaccard": 'Micro Jaccard (the paper\'s "example-based accuracy")',
    "hamming": "Hamming score",
    "example_f1": "Example-based F1",
    "micro_f1": "Micro-F1",
}
# Window, sigmas and anomalies, as the authors tuned them. Other streams get the defaults.
TUNED = {
    "birds": (10, 2, 0),
    "plant": (20, 2, 1),
    "enron": (250, 4, 0),
    "yeast": (50, 4, 0),
    "ohsumed": (500, 5, 1),
    "20ng": (1000, 5, 3),
    "tmc2007-500": (500, 4, 1),
}
RIVER = {
    "ADWIN": drift.ADWIN(),
    "DDM": drift.binary.DDM(),
    "EDDM": drift.binary.EDDM(),
    "FHDDM": drift.binary.FHDDM(),
    "HDDM-A": drift.binary.HDDMA(),
    "HDDM-W": drift.binary.HDDMW(),
    "KSWIN": drift.KSWIN(seed=0),
    "Page-Hinkley": drift.PageHinkley(),
}
PAPER_NAMES = {"LD3, paper's settings": "LD3", "No detector": "ND"}
QUOTED_ONLY = ("RDDM", "MDDM-A", "MDDM-E", "MDDM-G", "SeqDrift2")
TABLE_6 = {  # on the seven sets
    "reciprocal": (0.0992, 0.3198, 0.1403, 0.3765, 0.0693, 0.1616, 0.2029),
    "borda": (0.0913, 0.3393, 0.1343, 0.3643, 0.0568, 0.1480, 0.1954),
    "condorcet": (0.0984, 0.2397, 0.1316, 0.3577, 0.0595, 0.1497, 0.1999),
    "mc4": (0.0903, 0.2099, 0.1368, 0.3586, 0.0594, 0.1517, 0.1997),
}
TABLE_7 = {  # by width: LD3, ADWIN, EDDM, no detector, RDDM
    1: (0.0788, 0.0724, 0.0744, 0.0659, 0.0720),
    25: (0.0767, 0.0724, 0.0741, 0.0659, 0.0724),
    50: (0.0776, 0.0725, 0.0737, 0.0659, 0.0724),
    250: (0.0769, 0.0725, 0.0733, 0.0659, 0.0731),
    500: (0.0788, 0.0724, 0.0787, 0.0659, 0.0722),
    1000: (0.0776, 0.0717, 0.0766, 0.0659, 0.0713),
}


def exact_protocol(name):
    """Return micro Jaccard with no detector, primed and fed as in the authors' code."""
    X, Y = load(name)
    X = X.toarray() if sparse.issparse(X) else X
    if name == "birds":  # the authors read its one nominal feature as a number
        names = load_arff(DATA / "birds.arff.gz").feature_names
        codes = {j: float(text.partition("=")[2]) for j, text in enumerate(names) if "=" in text}
        X = np.column_stack([np.delete(X, [*codes], axis=1), X[:, [*codes]] @ [*codes.values()]])
    chain, predicted = IncrementalChain(GaussianNB()), np.empty_like(Y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # zero variances are part of the protocol
        chain.partial_fit(np.zeros((2, X.shape[1])), np.repeat([[1], [0]], Y.shape[1], axis=1))
        for row in range(len(Y)):
            predicted[row] = chain.predict(X[[row]])
            chain.partial_fit(X[[row]], Y[[row]])
    return jaccard_score(Y, predicted, average="micro")


@cache
def concept(n_labels, seed):
    shape = {"n_features": 200, "n_classes": 50, "n_labels": n_labels}
    return make_multilabel_classification(40_000, **shape, random_state=seed)


def synthetic(width, recurs=False, n_rows=20_000):
    first, second = concept(2, 0), concept(4, 1)
    third = [part[n_rows:] for part in first] if recurs else concept(2, 2)
    X, Y = (part[:n_rows].copy() for part in first)
    rng = np.random.default_rng(0)
    for position, (next_X, next_Y) in zip(DRIFT_POINTS, (second, third), strict=True):
        is_next = rng.random(n_rows) < expit(4 * (np.arange(n_rows) - position) / width)
        X[is_next], Y[is_next] = next_X[:n_rows][is_next], next_Y[:n_rows][is_next]
    return X, Y


def stream(name):
    if name in EIGHT_SETS:
        return load(name)
    return synthetic(1 if name == "sudden" else 500, recurs=name == "recurring")


def run(detector, X, Y):
    model = NaiveBayesChain()
    if detector is not None:
        model = DriftAwareMultiLabel(model, detector, on_drift="reset", max_events=len(Y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The stream ended")
        result = evaluate_prequential(model, X, Y, progress=False)
    precision, recall, *_ = precision_recall_fscore_support(
        Y, result.y_pred, average="samples", zero_division=0
    )
    return {
        "jaccard": result.scores["jaccard_micro"],
        "hamming": 1 - result.scores["hamming_loss"],
        "example_f1": 2 * precision * recall / (precision + recall),  # the paper's Equation 6
        "micro_f1": result.scores["f1_micro"],
        "resets": len(result.drift_events),
    }


def published_ld3(name=None, fusion="reciprocal"):
    return LD3(*TUNED.get(name, ()), fusion=fusion, false_alarm_rate=None)


def main_study(name):
    X, Y = stream(name)
    results = {"LD3, paper's settings": run(published_ld3(name), X, Y)}
    detectors = {
        "LD3, paper's defaults": published_ld3(),
        "LD3, our default": LD3(),
        "CSDD": CSDD(),
        "LabelScan": LabelScan(),
        **{key: RiverDetector(detector) for key, detector in RIVER.items()},
        "Timer, as often as the first": Periodic(
            len(Y) // (results["LD3, paper's settings"]["resets"] + 1) + 1
        ),
        "No detector": None,
    }
    return results | {key: run(detector, X, Y) for key, detector in detectors.items()}


def fusion_study(name):
    return [run(published_ld3(name, fusion), *load(name))["jaccard"] for fusion in TABLE_6]


def speed_study(width):
    X, Y = synthetic(width)
    rivals = (RiverDetector(RIVER[key]) for key in ("ADWIN", "EDDM"))
    return [run(detector, X, Y)["jaccard"] for detector in (published_ld3(), *rivals, None)]


def print_main_study(results, paper):
    detectors = list(results[0])
    for metric, title in METRICS.items():
        scores = np.array([[result[key][metric] for result in results] for key in detectors])
        rows = []
        for key, row, rank in zip(
            detectors, scores, rankdata(-scores, axis=0).mean(1), strict=True
        ):
            quoted = paper.get((metric, PAPER_NAMES.get(key, key)), {})
            ranks = f"{rank:.1f}" + (f" ({quoted['rank']})" if quoted else "")
            rows.append([key, *map(beside, row, map(quoted.get, STREAMS)), ranks])
        for key in QUOTED_ONLY:
            cells = (f"({paper[metric, key].get(column, '')})" for column in (*STREAMS, "rank"))
            rows.append([f"{key}, quoted", *cells])
        table(f"{title}: ours (paper)", ["", *STREAMS, "Average rank"], rows)
        test = friedmanchisquare(*scores)
        print(f"\nFriedman test on ours: chi-square {test.statistic:.1f}, p = {test.pvalue:.2g}.")
    rows = [[key, *(result[key]["resets"] for result in results)] for key in detectors[:-1]]
    table("Resets", ["", *STREAMS], rows)


def main():
    with Path(__file__).with_name("ld3_published.csv").open(encoding="utf-8") as file:
        paper = {(row["metric"], row["detector"]): row for row in csv.DictReader(file)}

    small = "birds", "plant", "enron", "yeast"
    scores = map(beside, in_parallel(exact_protocol, small), map(paper["jaccard", "ND"].get, small))
    table("No detector, exact protocol: ours (paper)", ["", *small], [["Micro Jaccard", *scores]])
    print_main_study(in_parallel(main_study, STREAMS[::-1])[::-1], paper)
    by_fusion = zip(
        TABLE_6.items(), np.transpose(in_parallel(fusion_study, SEVEN_SETS)), strict=True
    )
    rows = [[fusion, *map(beside, ours, quoted)] for (fusion, quoted), ours in by_fusion]
    table("Fusion methods, micro Jaccard: ours (paper's Table 6)", ["", *SEVEN_SETS], rows)
    by_width = zip(TABLE_7.items(), in_parallel(speed_study, TABLE_7), strict=True)
    rows = [
        [w, *map(beside, ours, quoted), f"({quoted[-1]:.4f})"] for (w, quoted), ours in by_width
    ]
    header = ["Width", "LD3", "ADWIN", "EDDM", "No detector", "RDDM, quoted"]
    table("Drift speed, micro Jaccard: ours (paper's Table 7)", header, rows)


if __name__ == "__main__":
    # Workers import the studies by name, which keeps each one's cache of data.
    import ld3_paper

    ld3_paper.main()
