"""An estimator on a stream, with nothing watching it."""

from .._input.features import InputRules
from .._input.schema import Schema
from .._rows.tables import Features
from .._support.parameters import check_batch_size
from ..learners._choice import is_incremental, new_learner, rules_for
from ..learners._classifier import StreamClassifier
from ..learners._foreign.traits import check_classifier, seeded_clone
from ..learners._protocol import Estimator, Learner, Task, rows_in_a_batch


def _check_estimator(estimator: Estimator, name: str) -> None:
    check_classifier(estimator, name)
    if not is_incremental(estimator):
        raise TypeError(
            f"{estimator!r} cannot learn batch by batch. Wrap it in DriftAwareMultiLabel, "
            "RetrainOnTimer or WindowedClassifier."
        )


class Bare(StreamClassifier):
    """Gives any estimator that learns batch by batch the methods of our own learners."""

    _constraints = {"estimator": (_check_estimator,), "batch_size": (check_batch_size,)}

    def __init__(self, estimator: Estimator, batch_size: int | str = "auto") -> None:
        self.estimator = estimator
        self.batch_size = batch_size

    @property
    def estimator_(self) -> Estimator:
        return self._learner.as_estimator(self._schema, self._locks)

    def _input_rules(self) -> InputRules:
        return rules_for(self.estimator)

    def _new_learner(self, schema: Schema, X: Features) -> Learner:
        return new_learner(seeded_clone(self.estimator, None), Task.of(schema))

    def _batch_size(self) -> int:
        return rows_in_a_batch(self.batch_size, self._learner.is_row_by_row)
