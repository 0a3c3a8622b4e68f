"""Keep a trained scikit-multilearn model current. Needs the multilearn extra."""

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from skmultilearn.problem_transform import BinaryRelevance

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream

stream = make_drifting_stream(random_state=0)
X, Y = stream.data, stream.target
trained = BinaryRelevance(LogisticRegression()).fit(X[:1000], Y[:1000])
model = DriftAwareMultiLabel.from_fitted(trained, X[:1000], Y[:1000])
model.partial_fit(X[1000:], Y[1000:])

print(f"Micro-F1, untouched: {f1_score(Y[1000:], trained.predict(X[1000:]), average='micro'):.3f}")
print(f"Micro-F1, wrapped: {model.report().served_score:.3f}")
for event in model.drift_events_:
    print(f"- {event}")
