import msgspec
import numpy as np

from streamfilter.base.rows import RowBatch
from streamfilter.base.verdicts import Flag
from streamfilter.config.settings.filter import FilterSettings
from streamfilter.filter.filter import Filter


def settings(**given):
    return msgspec.convert(given, FilterSettings)


def started(count, **given):
    stream = Filter(settings(**given))
    stream.add_sensors(f"s{n:04}" for n in range(count))
    return stream


def clean(values, **given):
    return started(values.shape[1], **given).process(RowBatch.untimed(values))


def replaced(verdicts):
    return verdicts.flag == Flag.REPLACED


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one, other)


def joined(batches):
    return type(batches[0])(*map(np.concatenate, zip(*batches, strict=True)))
