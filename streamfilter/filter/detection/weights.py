"""The trained classifiers, stored with the names of their features."""

from pathlib import Path

import msgspec
import numpy as np

from streamfilter.base.records import Records
from streamfilter.filter.detection.classifier import Classifier
from streamfilter.filter.detection.flats import FlatFeatures
from streamfilter.filter.detection.jumps import JumpFeatures
from streamfilter.filter.detection.offsets import OffsetFeatures
from streamfilter.filter.detection.ramps import DriftFeatures

PATH = Path(__file__).with_name("weights.json")
FEATURE_NAMES = {  # in the order of the classifiers' numbers
    "jump": JumpFeatures._fields,
    "offset": OffsetFeatures._fields,
    "drift": DriftFeatures._fields,
    "flat": FlatFeatures._fields,
}


class Feature(msgspec.Struct):
    lowest: float
    highest: float
    weights: list[float]


class Weights(msgspec.Struct):
    features: dict[str, Feature]
    biases: list[float]
    outputs: list[float]
    intercept: float


def load() -> Records:
    return lay_out(msgspec.json.decode(PATH.read_bytes(), type=dict[str, Weights]))


def lay_out(trained: dict[str, Weights]) -> Records:
    classifiers = np.zeros(len(FEATURE_NAMES), Classifier.dtype)
    for laid, (test, names) in zip(classifiers, FEATURE_NAMES.items(), strict=True):
        weights = trained[test]
        for n, name in enumerate(names):
            feature = weights.features[name]
            laid.lowest[n], laid.highest[n] = feature.lowest, feature.highest
            laid.weights[n] = feature.weights
        laid.biases, laid.outputs, laid.intercept = (
            weights.biases,
            weights.outputs,
            weights.intercept,
        )
    return classifiers
