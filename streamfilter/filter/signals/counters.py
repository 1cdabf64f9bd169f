"""A counter is judged by its increments. Resets and wraps pass."""

import numpy as np

from streamfilter.base.jit import inline
from streamfilter.base.verdicts import Cause
from streamfilter.filter.state import Cell, Sensor

SURGE = 30.0  # times the largest increment so far: more than any process adds in one record
DROP = 10  # falls that a lasting drop counts as, against being a counter
SWAPPED = 4  # records at or on from an impossible total, after which it is a new meter's


@inline
def read(sensor: Sensor, cell: Cell) -> None:
    """Set the cell's signal to the increment, or its cause if the total cannot be true.

    After a reset or a leap the total is believed, but its increment is unknown.
    """
    signal, total = sensor.signal, cell.reading
    most = SURGE * max(signal.high, signal.resolution)
    rise, reach = total - signal.total, most * (signal.total_age + 1)
    counting = 0 <= total - signal.reading <= most and total != 0
    signal.falls += rise < 0 and -rise <= most  # a counter never does this
    restarted = rise < -most and (0 < total <= reach or (total == 0 and signal.wraps > 0))
    if not (-most <= rise <= reach or restarted or (counting and signal.total_age >= SWAPPED)):
        cell.cause = Cause.SPIKE.value if signal.total_age < SWAPPED else Cause.STUCK.value
        signal.reading = total
        return
    signal.wraps += restarted
    signal.falls += DROP * (rise < -most and not restarted)
    cell.signal = rise / (signal.total_age + 1) if 0 <= rise <= reach else np.nan
    signal.total = total
