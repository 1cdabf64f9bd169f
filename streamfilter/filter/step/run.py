"""The step: screen each reading, predict it from the others, judge it, repair it, remember it."""

import numpy as np

from streamfilter.base.arrays import Floats, Mask
from streamfilter.base.jit import lean_kernel, part
from streamfilter.base.verdicts import Role, Status, Verdicts
from streamfilter.filter.step import blame, episodes, monitor, questions, rules, settle, track
from streamfilter.filter.step.outage import blend_at, guess
from streamfilter.filter.step.state import CLUES, HINDSIGHT, KINDS, Record, Records
from streamfilter.filter.step.window import Window, revise

TURNS = 4  # slow doubts are raised once in so many records


@lean_kernel
def run(
    readings: Floats,
    held: Mask,
    first: int,
    stop: int,
    streams: Records,
    groups: Records,
    sensors: Records,
    declared: Floats,
    window: Window,
    gates: Records,
    works: Records,
    lessons: Floats,
    out: Verdicts,
) -> None:
    """Judge rows `first` to `stop`. Each question asked is added to `lessons`, while they fit."""
    values, states, others = window
    stream, work = streams[0], works[0]
    for t in range(first, stop):
        monitor.begin(work)
        for n in range(len(sensors)):
            sensor = sensors[n]
            cell = sensor.cell
            cell.reading = readings[t, n]
            cell.cause = rules.screen(sensor, cell.reading, declared)
            if not cell.cause:
                rules.observe(sensor, cell.reading, len(held) > 0 and held[t, n])
            cell.out = cell.cause or sensor.episode.open or sensor.age > track.BRIEF
            cell.blamed = False
            if sensor.role == Role.LEARNING.value or sensor.role == Role.COUNTER.value:
                settle.pass_on(sensor, cell)

        out.regime[t] = 0 if stream.model else -1
        for g in range(len(groups)):
            group = groups[g]
            blame.consult(group, sensors, work)
            if g == 0:
                out.regime[t] = work.regime
            for i in range(group.size):
                sensor, turn = sensors[group.members[i]], (stream.rows + i) % TURNS == 0
                if sensor.cell.out or sensor.run or (turn and questions.is_astray(sensor)):
                    _examine(stream, group, sensors, gates, work, window, lessons, i, turn)
            for i in range(group.size):
                sensor = sensors[group.members[i]]
                settle.settle(sensor, sensor.cell, stream.rows + i, work)

        row, recent = stream.rows % len(values), stream.rows % HINDSIGHT
        for n in range(len(sensors)):
            cell = sensors[n].cell
            values[row, n], states[row, n], others[recent, n] = cell.learned, cell.state, cell.other
            if cell.flag:
                monitor.note(cell, work)
                if not stream.repair:
                    settle.shadow(cell)
        if stream.model:
            out.status[t], out.p_value[t] = monitor.conclude(stream, sensors, work)
        else:
            out.status[t], out.p_value[t] = Status.WARMING_UP.value, np.nan
        out.anomaly[t], out.model[t] = out.p_value[t] < stream.alarm_rate, stream.model
        for n in range(len(sensors)):
            cell = sensors[n].cell
            out.value[t, n], out.flag[t, n], out.cause[t, n] = cell.value, cell.flag, cell.cause
            out.low[t, n], out.high[t, n] = cell.low, cell.high
        for kind in range(KINDS):
            stream.faults[kind] *= 1 - 1 / track.RATE_MEMORY
        stream.rows += 1


@part
def _examine(
    stream: Record,
    group: Record,
    sensors: Records,
    gates: Records,
    work: Record,
    window: Window,
    lessons: Floats,
    i: int,
    turn: bool,
) -> None:
    """Put each doubt about the group's sensor i to its gate, until one opens an episode."""
    n = group.members[i]
    sensor = sensors[n]
    cell = sensor.cell
    cell.guess = guess(sensor.anchor, blend_at(sensor, sensor.age + 1), cell.fast, cell.level, work)
    exempt = cell.cause or sensor.role == Role.STATE.value or stream.rows < sensor.trusted
    for question in questions.ORDER:
        if exempt or not questions.is_due(question, sensor, cell, turn):
            continue
        questions.ask(question, stream, group, sensors, gates[question], work, i)
        if stream.asked < len(lessons):
            lesson = lessons[stream.asked]
            lesson[0], lesson[1], lesson[2] = question, stream.rows, n
            lesson[3], lesson[4] = cell.reading - cell.guess, sensor.episode.length
            for m in range(CLUES):
                lesson[5 + m] = work.clues[m]
            stream.asked += 1
        revised = episodes.decide(question, stream, sensor, cell, work)
        revise(window, stream.rows, n, abs(revised), revised > 0)
        if sensor.episode.open and sensor.episode.question == question:
            break
    cell.odds = sensor.episode.odds - episodes.caution(stream, sensor)
