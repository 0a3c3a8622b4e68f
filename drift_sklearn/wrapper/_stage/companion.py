"""The online learner that stands beside a model which has only `fit`."""

from ..._input.features import FeatureSchema
from ..._rows.record import Rows
from ..._rows.scores import Scores
from ..._rows.tables import Features
from ..._saving import Component
from ..._support.log import logger
from ...learners._choice import new_learner, rules_for
from ...learners._protocol import Estimator, Learner, Task


class Companion(Component, kind="companion"):
    """An online learner that reads the rows in its own way. Those that it cannot, pass it by."""

    def __init__(self, template: Estimator) -> None:
        self.template = template
        self.features: FeatureSchema | None = None
        self.learner: Learner | None = None
        self.has_warned = False

    def scores(self, X: Features, floor: float) -> Scores | None:
        if self.learner is None or self.features is None:
            return None
        try:
            return self.learner.scores(self.features.check(X), floor)
        except Exception as error:
            logger.debug("The companion cannot predict these rows: %s", error)
            return None

    def learn(self, rows: Rows, task: Task) -> None:
        try:
            features = self.features
            features = features or FeatureSchema(rows.X, rules_for(self.template), "The companion")
            rows = rows.replace(X=features.check(rows.X))
            if self.learner is None:
                own = task.reading(features)
                self.features, self.learner = features, new_learner(self.template, own)
            self.learner.accept(rows)
            self.learner.learn_history(rows)
        except Exception as error:
            if not self.has_warned:
                logger.warning("The companion cannot learn these rows, and skips them: %s", error)
            self.has_warned = True

    def grow(self, n_labels: int) -> None:
        if self.learner is not None:
            self.learner.grow(n_labels)
