"""Wrap a trained model, save it with MLflow in a local folder, and serve it from there."""

import argparse

import mlflow.pyfunc
import mlflow.sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import make_drifting_stream

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", help="where to save the model; it must not exist yet")
folder = parser.parse_args().folder

stream = make_drifting_stream(7000, drift_points=[4000], random_state=0)
X, Y = stream.data, stream.target
trained = OneVsRestClassifier(LogisticRegression()).fit(X[:3000], Y[:3000])
model = DriftAwareMultiLabel.from_fitted(trained, X[:3000], Y[:3000], threshold="f1_micro")
model.partial_fit(X[3000:6000], Y[3000:6000])

mlflow.sklearn.save_model(
    model,
    folder,
    serialization_format="cloudpickle",
    pip_requirements=["drift-sklearn"],
)

# A worker needs only predictions. The trainer loads the wrapper itself, and goes on learning.
worker = mlflow.pyfunc.load_model(folder)
trainer = mlflow.sklearn.load_model(folder).partial_fit(X[6000:], Y[6000:])

for name, server in (("as first trained", trained), ("served by MLflow", worker)):
    print(f"Micro-F1, {name}: {f1_score(Y[6000:], server.predict(X[6000:]), average='micro'):.3f}")
print(trainer.report())
