"""An incident in words: what was seen, what was done, and why."""

from collections.abc import Sequence
from datetime import timedelta
from math import isfinite
from typing import Any

import numpy as np

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.base.words import counted, listed, number

MOVED = 3.0  # in a sensor's standard deviations
MOST_NAMED, MOST_SENSORS = 4, 20  # of an event or a doubt: in its reason, and in all

SEEN = {
    Cause.GAP: "No reading arrived.",
    Cause.RANGE: "It read {raw}, outside the values that it can take.",
    Cause.SENTINEL: "It read {raw}, a code for “no reading”.",
    Cause.STUCK: "It stayed at {raw} for longer than it does when it works.",
    Cause.SPIKE: "It jumped to {raw}.",
    Cause.OFFSET: "It stepped away from its expected value and read {raw}.",
    Cause.NOISE: "It scattered far more than usual, as far as {raw}.",
    Cause.DRIFT: "It crept away from its expected value, as far as {raw}.",
    Cause.GAIN: "It read {raw}, a multiple of its expected value.",
    Cause.UNREADABLE: "Something other than a number arrived.",
    Cause.SOURCE: "The source's own quality code called it bad or uncertain.",
}
JUDGED = {Cause.SPIKE, Cause.OFFSET, Cause.NOISE, Cause.DRIFT, Cause.GAIN}  # not found by a rule
ACTIONS = {
    Flag.REPLACED: "replaced",
    Flag.IMPUTED: "imputed",
    Flag.MISSING: "left missing, with no basis for an estimate",
    Flag.SUSPECT: "kept as suspect",
}


def of_fault(run: Any) -> str:
    cause, raw, low, high = Cause(run["cause"]), run["raw"], run["low"], run["high"]
    sentences = [SEEN.get(cause, "It read {raw}.").format(raw=number(raw))]
    if isfinite(raw + low + high):
        sentences.append(f"The true value was put at {number(low)} to {number(high)}.")
    if cause in JUDGED:
        sentences.append(
            f"Meanwhile {counted(run['calm'], 'other sensor')} read as expected, which points to "
            "this one and not the process."
            if run["calm"]
            else "With no other sensor to go by, it was judged by its own past."
        )
    if run["bursts"] > 1:
        sentences.append(f"It came and went {run['bursts']:,} times.")
    done = " or ".join(act for flag, act in ACTIONS.items() if run["flags"] >> flag & 1)
    return " ".join(
        [*sentences, f"{'The readings were' if run['count'] > 1 else 'It was'} {done}."]
    )


def of_outage(run: Any) -> str:
    hole = f"No record came for {timedelta(seconds=round(min(run['hole'], 1e13)))}."
    empty = "Records came, but with no reading of any sensor."
    return " ".join([hole] * bool(run["hole"]) + [empty] * bool(run["votes"]))


def of_doubt(run: Any, levels: Any, sensors: Sequence[str]) -> tuple[list[str], str]:
    """The sensors that were doubted for longest, and the reason."""
    columns = _foremost(levels["doubts"], levels["doubts"] > run["count"] / 10)
    seen = [f"{sensors[c]} read {number(levels['doubted'][c])}" for c in columns[:MOST_NAMED]]
    return [sensors[c] for c in columns], (
        f"{listed(seen) or 'The sensors read values'}, which the model did not expect. It could be "
        f"a fault or the process, so nothing was changed.{_rarity(run)}"
    )


def of_event(run: Any, levels: Any, sensors: Sequence[str]) -> tuple[list[str], str]:
    """The sensors that moved furthest from where they stood, and the reason."""
    moves = levels["move"]
    columns = _foremost(moves, moves > MOVED) or _foremost(moves, moves > 0)[:1]
    changes = [
        f"{sensors[c]} from {number(levels['recent'][c])} to {number(levels['reached'][c])}"
        for c in columns[:MOST_NAMED]
    ]
    if (moved := int((moves > MOVED).sum())) < 2:
        most = f", most of all {changes[0]}" if changes else ""
        reason = (
            f"The sensors as a whole were unusual{most}, and no one sensor's fault explains it."
        )
    else:
        among = ", among them" if moved > len(changes) else ":"
        reason = (
            f"{moved:,} sensors moved together{among} {listed(changes)}. "
            "One sensor's fault cannot do that, so it is the process itself, and was kept."
        )
    return [sensors[c] for c in columns], reason + _rarity(run)


def _foremost(sizes: Any, among: Any) -> list[int]:
    order = np.argsort(-sizes, kind="stable")
    return order[among[order]][:MOST_SENSORS].tolist()


def _rarity(run: Any) -> str:
    if (rows := run["peak"]) <= 20:
        return ""
    odds = "under 1 in a million" if rows > 1e6 else f"1 in {float(f'{rows:.1g}'):,.0f}"
    return f" In normal running, {odds} rows is as unusual."
