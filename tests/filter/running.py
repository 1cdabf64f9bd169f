import msgspec
import numpy as np

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Cause, Flag
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter
from streamfilter.filter.lookahead import LookAhead

MONDAY = 1_772_409_600.0  # at midnight


def settings(**given):
    return msgspec.convert(given, FilterSettings)


def started(count, **given):
    stream = Filter(settings(**given))
    stream.add_sensors(f"s{n:04}" for n in range(count))
    return stream


def rows(values, period=np.nan):
    return RowBatch(MONDAY + period * np.arange(len(values)), values)


def clean(values, period=np.nan, **given):
    values = values.reshape(len(values), -1)
    return started(values.shape[1], **given).process(rows(values, period))


def clean_file(values, period=np.nan, **given):
    values = values.reshape(len(values), -1)
    ahead = LookAhead(started(values.shape[1], **given), None)
    return joined([ahead.process(rows(values, period)), ahead.flush()])


def replaced(verdicts):
    return verdicts.flag == Flag.REPLACED


def called(verdicts):
    """Flagged as a fault, whether or not it was replaced."""
    return (verdicts.flag != Flag.GOOD) & (verdicts.cause != Cause.UNUSUAL)


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


def joined(batches):
    return type(batches[0])(*map(np.concatenate, zip(*batches, strict=True)))
