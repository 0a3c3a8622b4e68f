"""Keep a scikit-multilearn model frozen, and refit it only on drift. Needs the multilearn extra."""

from sklearn.linear_model import LogisticRegression
from skmultilearn.problem_transform import BinaryRelevance

from drift_sklearn import CSDD, DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream
from drift_sklearn.evaluation import evaluate_prequential
from drift_sklearn.learners import WindowedClassifier

stream = make_drifting_stream(random_state=0)
frozen = WindowedClassifier(BinaryRelevance(LogisticRegression()), window_size=1000, frozen=True)

for name, model in (("frozen", frozen), ("wrapped", DriftAwareMultiLabel(frozen, CSDD()))):
    result = evaluate_prequential(model, stream.data, stream.target)
    print(f"Micro-F1, {name}: {result.scores['f1_micro']:.3f}")
    for event in result.drift_events:
        print(f"- {event}")
