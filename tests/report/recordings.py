"""Verdicts that are right by construction, so that the report is tested apart from the filter."""

import numpy as np

from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.report import open_report
from streamfilter.simulation.faults import apply_faults

START = 1_772_323_200  # 2026-03-01


def perfect(truth, faults=(), event=slice(0)):
    """The readings with these faults, and the verdicts of a filter that makes no mistake."""
    raw, cause = apply_faults(truth, faults)
    rows, bad = len(truth), cause > 0
    status = np.where(bad.any(axis=1), Status.REPAIRED, Status.OK).astype(np.uint8)
    status[event] = Status.EVENT
    flag = (bad * np.where(cause == Cause.GAP, Flag.IMPUTED, Flag.REPLACED)).astype(np.uint8)
    margin = np.where(bad, 0.5, np.nan)
    return raw, Verdicts(
        status=status,
        anomaly=status > Status.OK,
        p_value=np.where(status == Status.EVENT, 1e-9, 0.5),
        regime=(truth[:, 0] > np.median(truth[:, 0])).astype(np.int64),
        model=np.ones(rows, np.int64),
        value=truth,
        flag=flag,
        cause=cause,
        low=truth - margin,
        high=truth + margin,
        estimate=np.full(truth.shape, np.nan),
    )


def write(path, sensors, raw, verdicts, *, times=None, chunk=50_000, streams=("",), title="plant"):
    with open_report(path, title) as report:
        for start in range(0, len(raw), chunk):
            rows = slice(start, start + chunk)
            part = Verdicts._make(field[rows] for field in verdicts)
            for stream in streams:
                report.add(stream, sensors, times and times[rows], raw[rows], part)
    return path
