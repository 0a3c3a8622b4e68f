"""Rerun the study in Hidalgo, Mariño and Barros, "Cosine Similarity Drift Detector".

Figures in brackets are quoted from the poster's Tables I and II. The poster gives none of the
settings below, so all of them are our choice.
"""

from functools import partial
from itertools import product, zip_longest

import numpy as np
from joblib import Parallel, delayed
from river.datasets import synth
from river.drift import binary
from river.naive_bayes import BernoulliNB, GaussianNB
from river.tree import HoeffdingTreeClassifier
from scipy.special import expit
from sklearn.base import clone
from tables import beside, table

from drift_sklearn import CSDD, RiverDetector
from drift_sklearn.evaluation import score_detections

N_ROWS, DRIFT_POINTS, N_RUNS = 10_000, (2000, 4000, 6000, 8000), 5
WIDTHS = {"abrupt": 1, "gradual": 500}
TOLERANCE = 100
GENERATORS = ("Agrawal", "LED", "Mixed", "Sine", "Waveform")
LEARNERS = {"Naive Bayes": GaussianNB, "Hoeffding tree": HoeffdingTreeClassifier}
# LED's features are on or off. Read as Gaussian, they are learned far more slowly.
LED_LEARNERS = {
    "Naive Bayes": BernoulliNB,
    "Hoeffding tree": partial(HoeffdingTreeClassifier, nominal_attributes=list(range(24))),
}
DETECTORS = {
    "DDM": RiverDetector(binary.DDM()),
    "FHDDM": RiverDetector(binary.FHDDM()),
    "HDDM-A": RiverDetector(binary.HDDMA()),
    # The published rule at two levels, because its results turn on that choice.
    "CSDD, level 0.8": CSDD(30, 1000, 0.8, 0.9, false_alarm_rate=None),
    "CSDD, level 0.9": CSDD(30, 1000, 0.9, 0.95, false_alarm_rate=None),
    "CSDD, our default": CSDD(),
}
TABLE_I = {  # Hoeffding tree, by generator: DDM, FHDDM, HDDM-A, CSDD
    "abrupt": [
        (63.13, 64.48, 64.47, 65.58),
        (69.56, 69.29, 69.68, 69.98),
        (89.70, 90.14, 90.32, 90.39),
        (87.01, 88.29, 88.39, 88.44),
        (78.45, 78.99, 78.69, 79.38),
    ],
    "gradual": [
        (61.57, 62.56, 62.27, 63.18),
        (67.76, 66.86, 67.58, 67.45),
        (83.49, 83.98, 83.39, 84.25),
        (82.43, 82.95, 82.41, 83.21),
        (77.97, 77.77, 77.82, 78.66),
    ],
}
TABLE_II = {  # by detector: precision, recall, delay, MCC
    "Naive Bayes": [
        (0.284, 0.308, 27.3, 0.289),
        (0.660, 0.623, 19.0, 0.634),
        (0.533, 0.500, 20.9, 0.514),
        (0.839, 0.942, 5.2, 0.887),
    ],
    "Hoeffding tree": [
        (0.283, 0.325, 27.8, 0.295),
        (0.667, 0.637, 19.3, 0.643),
        (0.547, 0.510, 19.6, 0.525),
        (0.816, 0.935, 5.5, 0.872),
    ],
}


def concept(generator, number, seed):
    if generator == "Agrawal":
        return iter(synth.Agrawal(number, seed=seed, perturbation=0.05))
    if generator == "Mixed":
        return iter(synth.Mixed(number % 2, seed=seed))
    if generator == "Sine":
        return iter(synth.Sine(number % 4, seed=seed))
    # These two have one concept each, so three more features trade places with noise each time.
    source = synth.LED(seed, 0.1, True) if generator == "LED" else synth.Waveform(seed, True)
    return ((shifted(x, 3 * number), y) for x, y in source)


def shifted(x, n_moved):
    values = list(x.values())
    for k in range(n_moved):
        values[k], values[-1 - k] = values[-1 - k], values[k]
    return dict(enumerate(values))


def make_stream(generator, width, seed):
    concepts = [concept(generator, k, 10 * seed + k) for k in range(len(DRIFT_POINTS) + 1)]
    distance = np.arange(N_ROWS)[:, np.newaxis] + 0.5 - DRIFT_POINTS
    has_passed = np.random.default_rng(seed).random(distance.shape) < expit(4 * distance / width)
    return [next(concepts[k]) for k in has_passed.sum(axis=1)]


def run(rows, learner, detector):
    """On an alarm, switch to a model that has learned since the warning began."""
    model, understudy, n_right, alarms = learner(), None, 0, []
    for row, (x, y) in enumerate(rows):
        is_right = model.predict_one(x) == y
        n_right += is_right
        verdict = detector.update(np.array([[is_right]]), np.array([[True]]))
        if verdict.drift[0]:
            alarms.append(row)
            model = learner() if understudy is None else understudy
        if not verdict.warning[0]:
            understudy = None
        elif understudy is None:
            understudy = learner()
        for student in (model, understudy):
            if student is not None:
                student.learn_one(x, y)
    return 100 * n_right / len(rows), alarms


def run_all(speed, generator, seed):
    rows = make_stream(generator, WIDTHS[speed], seed)
    learners = LED_LEARNERS if generator == "LED" else LEARNERS
    return {
        (speed, generator, seed, learner, name): run(rows, learners[learner], clone(detector))
        for learner, (name, detector) in product(LEARNERS, DETECTORS.items())
    }


def accuracy_rows(results, learner):
    for speed, (place, generator) in product(WIDTHS, enumerate(GENERATORS)):
        quoted = TABLE_I[speed][place] if learner == "Hoeffding tree" else ()
        means = [
            np.mean([results[speed, generator, seed, learner, name][0] for seed in range(N_RUNS)])
            for name in DETECTORS
        ]
        yield f"{generator}, {speed}", *(beside(*pair, 2) for pair in zip_longest(means, quoted))


def detection_rows(results, learner):
    for name, quoted in zip_longest(DETECTORS, TABLE_II[learner], fillvalue=[None] * 4):
        alarms, points = [], []  # the abrupt runs, laid end to end
        for k, (generator, seed) in enumerate(product(GENERATORS, range(N_RUNS))):
            alarms += [k * N_ROWS + a for a in results["abrupt", generator, seed, learner, name][1]]
            points += [k * N_ROWS + point for point in DRIFT_POINTS]
        n_rows = len(GENERATORS) * N_RUNS * N_ROWS
        found = score_detections(alarms, points, tolerance=TOLERANCE, n_samples=n_rows)
        ours = found.precision, found.recall, found.delay, found.mcc
        yield name, *map(beside, ours, quoted, (3, 3, 1, 3))


def main():
    jobs = (delayed(run_all)(*case) for case in product(WIDTHS, GENERATORS, range(N_RUNS)))
    results = {key: value for part in Parallel(n_jobs=-1)(jobs) for key, value in part.items()}
    for learner in LEARNERS:
        table(f"Accuracy in %, {learner}", ["", *DETECTORS], accuracy_rows(results, learner))
        header = ["", "Precision", "Recall", "Delay", "MCC"]
        table(f"Detection of abrupt drift, {learner}", header, detection_rows(results, learner))


if __name__ == "__main__":
    # Workers can find functions only in a module that has a name.
    import csdd_paper

    csdd_paper.main()
