"""The step: read each sensor, predict it from the others, judge it, repair it, remember it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Floats, Ints, Mask, Signs
from streamfilter.base.jit import inline, kernel
from streamfilter.base.verdicts import Cause, Flag, Status, Verdicts
from streamfilter.filter.detection import (
    alarms,
    context,
    diagnosis,
    episodes,
    flats,
    jumps,
    onsets,
    ramps,
)
from streamfilter.filter.detection.classifier import FEATURES, Classifier
from streamfilter.filter.detection.shapes import LIVE, OVER
from streamfilter.filter.prediction import blend, cycles, isolation, tracking
from streamfilter.filter.prediction.isolation import Workspace
from streamfilter.filter.repair import late, verdict
from streamfilter.filter.signals import reading, timing
from streamfilter.filter.state import (
    HINDSIGHT,
    ZIGZAG_CAP,
    Cell,
    Group,
    Kind,
    Mode,
    Origin,
    Sensor,
    Stream,
    Test,
)
from streamfilter.filter.window import Window, revise

STREAM, SENSOR, GROUP = Stream.dtype, Sensor.dtype, Group.dtype
WORKSPACE, CLASSIFIER, TESTS = Workspace.dtype, Classifier.dtype, len(Test)
REVISION = 4  # numbers
SURELY_BROKEN, SURELY_SHIFTED = 0.97, 0.75  # the chances at which a fault is traced back
ZIGZAG_RATE = 0.15


class State(NamedTuple):
    """A filter's arrays. Records come as bytes, whose type numba checks far faster."""

    stream: Codes
    sensors: Codes
    groups: Codes
    declared_codes: Floats


@kernel
def run(
    times: Floats,
    readings: Floats,
    held: Mask,
    censored: Signs,
    first: int,
    stop: int,
    state: State,
    window: Window,
    workspace: Codes,
    classifier_bytes: Codes,
    examples: Floats,
    revisions: Ints,
    out: Verdicts,
) -> tuple[int, int]:
    """Judge rows `first` to `stop`. `held`, `censored` and `revisions` may be empty.

    `revisions` says where earlier verdicts change: see `_note_revision`.

    For training, each call of a classifier fills a row of `examples`.
    Returns how many rows were live, and how many examples there are.
    """
    stream: Stream = state.stream.view(STREAM)[0]
    sensors: Any = state.sensors.view(SENSOR)
    groups: Any = state.groups.view(GROUP)
    classifiers: Any = classifier_bytes.view(CLASSIFIER)
    work, asked, before = workspace.view(WORKSPACE)[0], 0, stream.rows
    for n in range(len(sensors)):
        if sensors[n].fit.modelled and not sensors[n].track.surprises.total:
            tracking.refit_tails(sensors[n], 1.0)
    for t in range(first, stop):
        missed = timing.advance(stream.clock, times[t])
        if missed < 0:
            late.judge(stream, groups, sensors, work, readings[t], state.declared_codes)
            _write(stream, sensors, out, t)
            for n in range(len(sensors) if len(revisions) else 0):
                revisions[t, n, 1] = timing.LATE
            continue
        cycles.turn(stream.clock, sensors)
        for n in range(len(sensors)):
            sensor = sensors[n]
            cell = sensor.cell
            cell.reading, cell.bound = readings[t, n], censored[t, n] if len(censored) else 0
            if missed and sensor.signal.readings:
                tracking.pause(sensor, missed)
            reading.read(sensor, cell, len(held) > 0 and held[t, n], state.declared_codes)
            unknown = cell.signal != cell.signal or cell.bound != 0
            cell.out = unknown or sensor.episode.open or sensor.track.age > tracking.BRIEF
            cell.out |= flats.has_outlasted(sensor)
            cell.isolated = False
            if not sensor.fit.modelled:
                _pass_on(sensor, cell)

        stream.regime = 0 if stream.model else -1
        for g in range(len(groups)):
            group = groups[g]
            regime = isolation.predict(group, sensors, work)
            if g == 0:
                stream.regime = regime
            for i in range(group.width):
                sensor = sensors[group.members[i]]
                if sensor.cell.out or sensor.run.length or sensor.signal.kind == Kind.STATE.value:
                    blend.estimate(group, sensors, i)
                    onsets.note_jump(sensor, sensor.cell, stream.rows)
            for i in range(group.width):
                n, turn = group.members[i], (stream.rows + i) % diagnosis.TURNS == 0
                if turn or sensors[n].cell.out or sensors[n].run.length:
                    revised = diagnosis.examine(stream, group, sensors, i, turn, classifiers)
                    if revised:
                        revise(window, stream.rows, n, abs(revised), revised > 0)
                        if len(revisions):
                            _note_revision(group, sensors, i, revised, revisions[t, n])
                    if len(examples):
                        asked = _note_examples(stream, sensors[n], n, classifiers, examples, asked)
            for i in range(group.width):
                _settle(stream, group, sensors, i)

        if stream.model:
            stream.status, stream.p_value = alarms.conclude(stream, sensors)
        row, recent = stream.rows % len(window.values), stream.rows % HINDSIGHT
        for n in range(len(sensors)):
            sensor = sensors[n]
            cell = sensor.cell
            learned, other = _for_window(sensor, cell)
            window.values[row, n], window.others[recent, n] = learned, other
            window.origins[row, n] = cell.origin
            _remember_reading(sensor, cell)
        _write(stream, sensors, out, t)
        if stream.rows % blend.TUNING_PERIOD == 0:
            _forget_faults(stream, sensors)
        stream.rows += 1
    return stream.rows - before, asked


@inline
def _write(stream: Stream, sensors: Sequence[Sensor], out: Verdicts, t: int) -> None:
    out.status[t] = stream.status if stream.model else Status.WARMING_UP.value
    out.p_value[t] = stream.p_value if stream.model else np.nan
    out.regime[t], out.model[t] = stream.regime if stream.model else -1, stream.model
    out.anomaly[t] = out.p_value[t] < stream.alarm_rate
    for n in range(len(sensors)):
        cell = sensors[n].cell
        if cell.flag and sensors[n].declared.mode == Mode.FLAG.value:
            verdict.shadow(cell)
        out.value[t, n], out.flag[t, n], out.cause[t, n] = cell.value, cell.flag, cell.cause
        out.low[t, n], out.high[t, n], out.estimate[t, n] = cell.low, cell.high, cell.estimate


@inline
def _pass_on(sensor: Sensor, cell: Cell) -> None:
    """A sensor that no model covers: only the rules apply."""
    verdict.keep(cell)
    cell.score = sensor.baseline_z = 0.0
    sensor.episode.open &= sensor.run.length > 0
    if cell.cause:
        cell.origin = Origin.ABSENT.value
        verdict.leave_empty(cell)
        if cell.cause == Cause.GAP.value and not (sensor.signal.readings or sensor.signal.code):
            cell.flag, cell.cause = Flag.GOOD.value, Cause.NONE.value  # it has yet to appear
    elif sensor.episode.open:  # it has left the models while stuck
        cell.flag, cell.cause, cell.origin = (
            Flag.SUSPECT.value,
            Cause.STUCK.value,
            Origin.FAULTY.value,
        )
    elif cell.signal == cell.signal:
        tracking.widen_range(sensor, cell.signal)
        cycles.note(sensor.cycle, cell.signal)


@inline
def _settle(stream: Stream, group: Group, sensors: Sequence[Sensor], i: int) -> None:
    """Give a modelled sensor its verdict, and move its memory on."""
    sensor, clock = sensors[group.members[i]], stream.rows + i
    cell, episode, age = sensor.cell, sensor.episode, sensor.track.age
    verdict.keep(cell)
    if cell.signal != cell.signal or cell.bound:
        cell.score = 0.0
    elif age:
        expected = cell.guess if cell.out else cell.fast
        least = isolation.LEAST_LEVEL_SCALE * sensor.fit.sigma
        cell.score = abs(cell.signal - expected) / (
            (cell.error if cell.out else blend.spread(sensor, age + 1)) + least
        )
    elif abs(cell.signal - sensor.signal.last) < 1.5 * sensor.signal.resolution:
        cell.score = cell.score if sensor.run.length else min(cell.score, 1.0)

    if cell.cause:
        verdict.fill(stream, sensors, sensor, cell)
    elif cell.signal != cell.signal:  # a counter's total is known, and its increment is not
        cell.cleaned, episode.open = reading.attainable(sensor, cell.guess), False
    elif cell.bound:
        cell.cleaned = cell.signal = cell.bound * max(
            cell.bound * cell.guess, cell.bound * cell.signal
        )
        cell.cleaned = cell.signal = max(cell.signal, min(sensor.signal.low, 0.0))
    elif episode.open:
        verdict.judge(stream, group, sensors, i)
    if not cell.flag and stream.rows >= sensor.trusted_until and ramps.is_doubted(sensor):
        cell.flag, cell.cause = Flag.SUSPECT.value, Cause.UNUSUAL.value
    if cell.signal == cell.signal and not episode.open:
        tracking.believe(sensor, cell, clock)
        sensor.believed_at = stream.clock.now
    else:
        tracking.set_aside(sensor, cell)
    if episode.open:
        episodes.advance(sensor, cell)
    live = cell.signal == cell.signal and (not episode.open or episode.likeliest == LIVE)
    ramp_may_show = live and not (
        episode.open and episode.test < Test.RAMP.value and episode.odds > 0
    )
    ramps.extend(sensor.trail, cell.signal if ramp_may_show else cell.cleaned, cell.level, clock)
    tracking.keep_up(sensor, clock)
    kept = cell.flag <= Flag.SUSPECT.value and cell.signal == cell.signal
    alarms.watch(
        sensor, cell, cell.signal if kept else cell.cleaned, stream.rows < sensor.trusted_until
    )


@inline
def _for_window(sensor: Sensor, cell: Cell) -> tuple[float, float]:
    """What a refit learns from, and what it would if the verdict were reversal."""
    if not sensor.fit.modelled:
        return cell.value, cell.value
    if cell.origin == Origin.READ.value:
        learned = cell.cleaned if cell.bound else cell.reading
        if sensor.signal.kind in (Kind.COUNTER.value, Kind.ANGLE.value):
            return learned, learned
        return learned, cell.level + sensor.track.anchor.standing
    return reading.as_reading(sensor, cell.cleaned), cell.reading


@inline
def _remember_reading(sensor: Sensor, cell: Cell) -> None:
    signal = sensor.signal
    if cell.signal == cell.signal:
        step = cell.signal - signal.last
        reversal = min(abs(step), abs(signal.step), ZIGZAG_CAP * sensor.fit.sigma) * (
            step * signal.step < 0
        )
        signal.zigzag += ZIGZAG_RATE * (reversal - signal.zigzag)
        signal.step, signal.last, signal.silence = step, cell.signal, 0
    else:
        signal.silence += 1
    if cell.origin == Origin.READ.value:
        signal.total = signal.filled = cell.reading
        signal.total_age = 0
    elif signal.kind == Kind.COUNTER.value:
        signal.filled += cell.cleaned if sensor.fit.modelled else 0.0
        signal.total_age += 1


@inline
def _forget_faults(stream: Stream, sensors: Sequence[Sensor]) -> None:
    keep = 1 - blend.TUNING_PERIOD / context.RATE_MEMORY
    for test in range(TESTS):
        stream.faults[test] *= keep
        for n in range(len(sensors)):
            sensors[n].faults[test] *= keep


@inline
def _note_revision(
    group: Group, sensors: Sequence[Sensor], i: int, rows: int, revision: Ints
) -> None:
    """How many earlier rows are faulty or, if negative, good; the cause; whether to replace them;
    and how many of the last of them had already recovered."""
    sensor = sensors[group.members[i]]
    episode, over = sensor.episode, sensor.episode.accounts[OVER]
    returned = over.weight > 0.5 and abs(rows) == episode.length and not episode.open
    recovered = int(over.count) - 1 if returned else 0
    brief = returned and abs(rows) - recovered <= jumps.BRIEF and episode.test < Test.RAMP.value
    alone = episode.company < jumps.ALONE and sensor.signal.kind == Kind.LEVEL.value
    spike = (
        brief and alone and episode.snap > onsets.NOTABLE and episode.scaled_jump > jumps.SHARP / 2
    )
    broken = 2 * episode.broken > episode.length - episode.unseen - recovered
    sure = episode.certainty > (SURELY_BROKEN if broken else SURELY_SHIFTED)
    revision[0], revision[3] = abs(rows) if spike else rows * (sure or rows < 0), recovered
    revision[1] = Cause.SPIKE.value if spike else verdict.cause(episode)
    revision[2] = spike or broken or verdict.replaces_shifts(group, sensors, i)


@inline
def _note_examples(
    stream: Stream,
    sensor: Sensor,
    column: int,
    classifiers: Sequence[Classifier],
    examples: Floats,
    asked: int,
) -> int:
    """A row holds the classifier, the cell, its departure from the estimate, and the features."""
    for number in range(len(classifiers)):
        classifier = classifiers[number]
        if classifier.calls and asked < len(examples):
            example = examples[asked]
            example[0], example[1], example[2] = number, stream.rows, column
            example[3] = sensor.cell.signal - sensor.cell.guess
            for n in range(FEATURES):
                example[4 + n] = classifier.features[n]
            asked += 1
        classifier.calls = 0
    return asked
