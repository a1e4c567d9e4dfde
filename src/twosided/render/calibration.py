"""A scorer's agreement with people, in a line and in full."""

from twosided.analysis.agreement import Agreement
from twosided.render.words import counted, percent, span


def kappa_text(kappa: float | None) -> str:
    return "κ undefined" if kappa is None else f"κ {kappa:.2f}"


def calibration_line(calibration: Agreement | None) -> str:
    if calibration is None:
        return "uncalibrated"
    interval = span(calibration.disagreement_low, calibration.disagreement_high)
    line = (
        f"{percent(calibration.disagreement_rate)} disagreement ({interval}), "
        f"{kappa_text(calibration.kappa)}, {counted(calibration.n, 'label')}"
    )
    return f"{line}; judge uncalibrated" if calibration.judge_uncalibrated else line
