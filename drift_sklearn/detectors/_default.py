"""The wrapper's default detector."""

from typing import Any, Self

from .._support.parameters import check_real
from ._any_of import AnyOf
from ._base import DriftDetector
from ._csdd import CSDD
from ._label_scan import LabelScan
from ._ld3 import LD3


class AllRound(AnyOf):
    """LD3, CSDD and LabelScan under one false alarm rate. This is what ``detector=None`` means.

    LD3 watches predictions, and CSDD their correctness once labels come. LabelScan watches both
    the predicted and the true labels, for what those two miss. An event names the one that spoke:
    "LD3", "CSDD", "LabelScan (predicted)" or "LabelScan (true)". The statistic is LD3's.

    Parameters
    ----------
    window_size, n_sigmas, max_anomalies, fusion
        Those of its :class:`LD3`.
    false_alarm_rate : float or None, default=1e-5
        Bound on the expected alarms per row of all four together, if nothing changes. None leaves
        only LD3, with its published rule.

    Examples
    --------
    >>> from drift_sklearn import DriftAwareMultiLabel
    >>> DriftAwareMultiLabel().set_params(detector__window_size=200).detector
    AllRound(window_size=200)
    """

    def __init__(
        self,
        window_size: int = 500,
        n_sigmas: float = 4.0,
        max_anomalies: int = 0,
        fusion: str = "reciprocal",
        false_alarm_rate: float | None = 1e-5,
    ) -> None:
        self.window_size = window_size
        self.n_sigmas = n_sigmas
        self.max_anomalies = max_anomalies
        self.fusion = fusion
        self.false_alarm_rate = false_alarm_rate

    @property
    def detectors(self) -> list[tuple[str, DriftDetector]]:  # type: ignore[override]
        ranking = self.window_size, self.n_sigmas, self.max_anomalies, self.fusion
        if self.false_alarm_rate is None:
            return [("LD3", LD3(*ranking, None))]
        check_real(self.false_alarm_rate, "false_alarm_rate", 0, 1)
        rate = self.false_alarm_rate / 4
        return [
            ("LD3", LD3(*ranking, rate)),
            ("CSDD", CSDD(false_alarm_rate=rate)),
            ("LabelScan (predicted)", LabelScan("predicted", rate)),
            ("LabelScan (true)", LabelScan("true", rate)),
        ]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = DriftDetector.get_params(self, deep)
        return params

    def set_params(self, **params: Any) -> Self:
        return DriftDetector.set_params(self, **params)
