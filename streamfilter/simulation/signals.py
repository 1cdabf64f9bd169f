"""The kinds of signal that drive a plant. Each takes a length and a generator."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from streamfilter.base.arrays import Floats


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standard(signal: Floats) -> Floats:
    return (signal - signal.mean()) / (signal.std() or 1.0)


def lagged(signal: Floats, records: float) -> Floats:
    """A first-order lag with this time constant, at rest on the first value."""
    keep = np.exp(-1 / records)
    return lfilter([1 - keep], [1, -keep], signal - signal[0]) + signal[0]


def coloured(rows: int, rng: Generator, records: float) -> Floats:
    """Standard Gaussian noise that stays correlated for about this many records."""
    lead_in = int(3 * records)
    shocks = np.append(0.0, rng.standard_normal(rows + lead_in))
    return standard(lagged(shocks, records)[-rows:])


def stretches(rows: int, rng: Generator, lengths: tuple[float, float]) -> np.ndarray:
    """Number the rows by stretch. Even and odd stretches have their own typical lengths."""
    count = 2 * int(rows / min(lengths) + 2)
    drawn = np.resize(lengths, count) * rng.gamma(shape := rng.uniform(1, 8), 1 / shape, count)
    return np.searchsorted(np.cumsum(np.maximum(drawn, 1)), np.arange(rows))


def wander(rows: int, rng: Generator) -> Floats:
    return coloured(rows, rng, log_uniform(rng, 1.5, 1500))


def glide(rows: int, rng: Generator) -> Floats:
    """Smooth and slow, like weather or a large thermal mass."""
    records = log_uniform(rng, 5, 800)
    return lagged(coloured(rows, rng, records), records * rng.uniform(0.05, 0.7))


def cycle(rows: int, rng: Generator, period: float | None = None) -> Floats:
    """A daily profile or a control cycle, whose size differs from one turn to the next."""
    period = period or log_uniform(rng, 6, 1500)
    turns = np.arange(rows) / period + rng.choice([0, 0, 0.1]) * coloured(rows, rng, 5 * period)
    orders = np.arange(1, rng.choice([1, 2, 4, 8]) + 1)
    waves = np.sin(2 * np.pi * (np.outer(turns, orders) + rng.random(len(orders))))
    profile = standard(waves @ (rng.uniform(0.3, 1, len(orders)) / orders))
    profile = np.maximum(profile - rng.choice([profile.min(), -0.7, 0.0]), 0)
    rough = rng.choice([0, 0.1, 0.3]) * coloured(rows, rng, rng.uniform(1, 6))
    return profile * np.exp(rng.uniform(0, 0.4) * coloured(rows, rng, period) + rough)


def switch(rows: int, rng: Generator) -> Floats:
    """On (1) and off (0)."""
    on = log_uniform(rng, 8, 600)
    return 1.0 - stretches(rows, rng, (on, max(3, on * log_uniform(rng, 0.02, 6)))) % 2


def set_points(rows: int, rng: Generator) -> Floats:
    """Steps among a few recurring levels, or to ever new ones."""
    stretch = stretches(rows, rng, (log_uniform(rng, 10, 1200),) * 2)
    levels = rng.standard_normal(rng.choice([3, 5, 100]))
    return rng.choice(levels, stretch[-1] + 1)[stretch]


def bursts(rows: int, rng: Generator) -> Floats:
    """Rest, broken by one-sided episodes: rain, a jam, an appliance."""
    length = log_uniform(rng, 1.5, 80)
    stretch = stretches(rows, rng, (length * log_uniform(rng, 3, 60), length))
    heights = np.exp(rng.uniform(0, 1) * rng.standard_normal(stretch[-1] + 1))
    ragged = np.exp(rng.choice([0, 0.2, 0.7]) * coloured(rows, rng, 2))
    return stretch % 2 * heights[stretch] * ragged


def shifts(rows: int, rng: Generator) -> Floats:
    """Rare moves to a new level, sudden or slow, of a few standard deviations."""
    stretch = stretches(rows, rng, (log_uniform(rng, 300, 4000),) * 2)
    levels = np.cumsum(log_uniform(rng, 1, 6) * rng.standard_normal(stretch[-1] + 1))
    return lagged(levels[stretch] - levels[0], log_uniform(rng, 0.6, 150))


def any_signal(rows: int, rng: Generator) -> Floats:
    """A standardised signal of a random kind, whose edges may be rounded by a lag."""
    kinds = (wander, glide, cycle, switch, set_points, bursts)
    signal = kinds[rng.choice(len(kinds), p=(0.3, 0.2, 0.15, 0.1, 0.12, 0.13))](rows, rng)
    if rng.random() < 0.3:  # calm spells and wild ones
        signal = signal * np.exp(0.6 * coloured(rows, rng, log_uniform(rng, 50, 1000)))
    return standard(lagged(signal, log_uniform(rng, 0.4, 15)) if rng.random() < 0.4 else signal)
