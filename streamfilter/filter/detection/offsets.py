"""A live signal that has jumped and stayed: is it still off?"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from streamfilter.base.jit import inline
from streamfilter.filter.detection.classifier import Classifier, log_odds, squash
from streamfilter.filter.detection.context import (
    beyond,
    density,
    log_rate_of,
    own_excess,
    roughness,
)
from streamfilter.filter.detection.ramps import others_astray
from streamfilter.filter.prediction.blend import spread
from streamfilter.filter.signals import tails
from streamfilter.filter.state import LONG_OUTAGE, Group, Kind, Sensor, Shape, Stream, Test

BOLDNESS = 0.2  # log odds: as a rule, a shift is only flagged


class OffsetFeatures(NamedTuple):
    """Free of units, and signed along the offset."""

    onset_odds: float
    onset_surprisal: float
    onset_in_steps: float
    duration: float
    in_errors: float  # its size, over the error of an outage as long
    in_sigmas: float
    departure_lately: float
    misfit: float  # of a constant offset, over the error of an outage
    roughness: float  # the signal's recent surprises, over its usual ones
    noise: float  # the weight of wild noise as the account
    dead: float
    decimal: float
    residual_surprisal: float
    earlier_residual: float
    beyond_usual: float
    turns_negative: float
    predictability: float
    company: float  # at its onset
    related_residuals: float
    zigzag: float
    zigzag_in_sigmas: float
    density: float
    own_excess: float
    fault_size: float
    fault_length: float
    experience: float
    spike_rate: float
    step_rate: float


@inline
def odds(
    stream: Stream, group: Group, sensors: Sequence[Sensor], i: int, classifier: Classifier
) -> float:
    """The log odds that the reading is faulty, given that the episode is not over."""
    sensor = sensors[group.members[i]]
    episode, cell, fit, track = sensor.episode, sensor.cell, sensor.fit, sensor.track
    live, value = episode.accounts[Shape.LIVE.value], cell.signal
    size, error = abs(live.value) + 0.1 * spread(sensor, 1), spread(sensor, track.age + 1)
    along = math.copysign(1 / size, live.value)
    bounded = sensor.signal.kind != Kind.ANGLE.value
    related, _ = others_astray(group, sensors, i)
    gradual = episode.test == Test.RAMP.value
    test = Test.RAMP.value if gradual else Test.STEP.value
    features = OffsetFeatures(
        onset_odds=squash(episode.onset_odds),
        onset_surprisal=squash(sensor.jump.surprisal) * (1 - gradual),
        onset_in_steps=squash(sensor.jump.in_steps) * (1 - gradual),
        duration=math.log(episode.length + 1),
        in_errors=squash(size / error),
        in_sigmas=squash(4 * size / fit.sigma),
        departure_lately=squash(episode.departure * along),
        misfit=squash(episode.misfit / error),
        roughness=squash(live.scale / spread(sensor, 1)),
        noise=episode.accounts[Shape.NOISE.value].weight,
        dead=episode.accounts[Shape.DEAD.value].weight,
        decimal=episode.accounts[Shape.DECIMAL.value].weight,
        residual_surprisal=squash(
            tails.surprisal(track.residuals, abs(value - cell.level) / fit.unit)
        ),
        earlier_residual=squash(2 * track.anchor.residual * along),
        beyond_usual=bounded * squash(4 * beyond(value, fit.usual_low, fit.usual_high) / fit.sigma),
        turns_negative=1.0 * bounded * (value < 0) * (fit.usual_low >= 0),
        predictability=math.log(fit.sigma / spread(sensor, LONG_OUTAGE)),
        company=episode.company,
        related_residuals=related,
        zigzag=roughness(sensor),
        zigzag_in_sigmas=squash(10 * sensor.signal.zigzag / fit.sigma),
        density=density(sensor, value),
        own_excess=own_excess(stream, sensor),
        fault_size=stream.fault_size,
        fault_length=stream.fault_length,
        experience=math.log(track.seen + 100),
        spike_rate=log_rate_of(stream, sensor, Test.SPIKE.value),
        step_rate=log_rate_of(stream, sensor, test),
    )
    return log_odds(classifier, features) + BOLDNESS
