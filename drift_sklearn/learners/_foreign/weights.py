"""How the weights of rows reach the `fit` of an estimator, which may be many layers deep."""

from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from sklearn import config_context, get_config
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from ..._rows.tables import Features
from .._protocol import Estimator
from .traits import takes

_KEY = "sample_weight"
ROUTING_ADVICE = (
    "If a classifier inside it can, use metadata routing: call "
    "sklearn.set_config(enable_metadata_routing=True), then set_fit_request(sample_weight=True) "
    "on that classifier, and set_fit_request(sample_weight=False) on other steps that take weights."
)


class Route(NamedTuple):
    key: str
    uses_metadata_routing: bool


def weight_route(estimator: Estimator) -> Route | None:
    """Return None if there is none. The estimator alone decides, and no global setting does.

    A refit may come in another thread or process than the call that brought the weights.
    """
    try:
        with _routing(True):
            requests = _requests(get_routing_for_object(estimator), "fit")
    except NotImplementedError:  # some part cannot route
        requests = []
    if True in requests and None not in requests:
        return Route(_KEY, True)
    return None if (key := _plain_key(estimator)) is None else Route(key, False)


def fit_with_weights(
    estimator: Estimator, X: Features, y: np.ndarray, weights: np.ndarray | None
) -> None:
    if weights is None:
        estimator.fit(X, y)
        return
    if (route := weight_route(estimator)) is None:
        raise TypeError(f"{type(estimator).__name__} cannot take sample_weight.")
    with _routing(route.uses_metadata_routing):
        estimator.fit(X, y, **{route.key: weights})


def _routing(is_on: bool) -> AbstractContextManager[None]:
    """Route only what was asked for, or a scaler's request would pass for the classifier's."""
    automatic = {"enable_metadata_auto_requests"} & get_config().keys()  # from scikit-learn 1.10 on
    return config_context(enable_metadata_routing=is_on, **dict.fromkeys(automatic, False))


def _requests(routing: MetadataRequest | MetadataRouter, method: str) -> list[bool | str | None]:
    """List what each part that `method` calls has said about weights. None is no answer."""
    if isinstance(routing, MetadataRequest):
        return [getattr(routing, method).requests.get(_KEY, False)]
    return [
        request
        for _, route in routing
        for caller, callee in route.mapping
        if caller == method
        for request in _requests(route.router, callee)
    ]


def _plain_key(estimator: Estimator) -> str | None:
    if isinstance(estimator, Pipeline):
        name, final = estimator.steps[-1]
        return (key := _plain_key(final)) and f"{name}__{key}"
    if isinstance(estimator, MultiOutputClassifier):
        key = _plain_key(estimator.estimator)
        return None if key == _KEY and not takes(estimator.estimator.fit, _KEY) else key
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    if is_search and not isinstance(estimator, TunedThresholdClassifierCV):
        return _plain_key(estimator.estimator)
    members = [
        estimator,
        *(one for _, one in getattr(estimator, "estimators", ()) if one != "drop"),
    ]
    return _KEY if all(takes(one.fit, _KEY) for one in members) else None
