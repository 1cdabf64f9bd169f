"""What can be said of a reading that has no place in a row: the rules that need no model."""

from math import isinf, isnan

import numpy as np

from streamfilter.base.verdicts import Cause, Flag
from streamfilter.codecs.cells import LONGEST_NAME, number
from streamfilter.codecs.gateways.grades import Grade
from streamfilter.codecs.gateways.mapping import Reading
from streamfilter.codecs.quality import entry, is_changed
from streamfilter.config.settings import Settings
from streamfilter.config.settings.filter import SensorSettings
from streamfilter.pipeline.fields import kind_by_name


def screen(reading: Reading, settings: Settings) -> None:
    """Empty a number that its source or the settings rule out. It has no estimate."""
    if len(reading.tag) > LONGEST_NAME:  # no sensor's, and too long to remember
        return
    cause = _fault(reading, settings.of_sensor(reading.tag))
    if cause and not kind_by_name(reading.tag, settings):
        emptied = is_changed(Flag.MISSING, reading.tag, settings)
        flag = Flag.MISSING if emptied else Flag.SUSPECT
        reading.finding = entry(flag, cause, reading.cell, settings.output.codes)
        reading.change = (None,) if emptied else ()


def _fault(reading: Reading, declared: SensorSettings) -> Cause:
    value, low, high = number(reading.cell), declared.min, declared.max
    if isnan(value):
        return Cause.NONE
    if reading.grade is Grade.BAD:
        return Cause.SOURCE
    if declared.missing != () and value in np.atleast_1d(declared.missing):
        return Cause.SENTINEL
    outside = (low is not None and value < low) or (high is not None and value > high)
    return Cause.RANGE if outside or isinf(value) else Cause.NONE
