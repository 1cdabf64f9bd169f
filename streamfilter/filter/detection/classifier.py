"""Small classifiers over named features, trained on simulated plants alone.

benchmarks/train_classifiers.py rebuilds their weights.
"""

import math
from typing import Annotated

from streamfilter.base.arrays import Floats
from streamfilter.base.jit import inline
from streamfilter.base.records import Record

FEATURES, HIDDEN = 28, 24  # at most
DOUBT, CERTAIN = -3.0, 12.0  # log odds of a fault: enough to set a sensor aside, and beyond doubt
JUMP, OFFSET, DRIFT, FLAT = range(4)


class Classifier(Record):
    """One hidden layer of rectifiers. A feature counts only within the range it was trained on."""

    lowest: Annotated[Floats, FEATURES]
    highest: Annotated[Floats, FEATURES]
    weights: Annotated[Floats, (FEATURES, HIDDEN)]
    biases: Annotated[Floats, HIDDEN]
    outputs: Annotated[Floats, HIDDEN]
    intercept: float
    features: Annotated[Floats, FEATURES]  # of the last call, for training
    hidden: Annotated[Floats, HIDDEN]
    calls: int


@inline
def log_odds(classifier: Classifier, features: tuple[float, ...]) -> float:
    hidden = classifier.hidden
    for h in range(HIDDEN):
        hidden[h] = classifier.biases[h]
    for n in range(len(features)):
        classifier.features[n] = features[n]
        feature = min(max(features[n], classifier.lowest[n]), classifier.highest[n])
        for h in range(HIDDEN):
            hidden[h] += classifier.weights[n, h] * feature
    odds = classifier.intercept
    for h in range(HIDDEN):
        odds += classifier.outputs[h] * max(hidden[h], 0.0)
    classifier.calls += 1
    return odds


@inline
def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-max(odds, -700.0)))


@inline
def squash(ratio: float) -> float:
    """A signed logarithm, so that a feature may span many orders of size."""
    return math.copysign(math.log(1 + abs(ratio)), ratio)
