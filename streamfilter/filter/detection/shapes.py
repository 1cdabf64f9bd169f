"""What shape a suspected fault has, and when it is over: a hidden Markov model over `Shape`.

Each account predicts the next reading, and is weighed by its density there. An account may also
start afresh from any other, and does so where that explains the reading better than its own past.
"""

import math

from streamfilter.base.jit import inline
from streamfilter.filter.detection import context, ramps
from streamfilter.filter.detection.classifier import probability
from streamfilter.filter.prediction.blend import NORMAL_SPREAD, spread
from streamfilter.filter.prediction.past import assign, effect, remember
from streamfilter.filter.signals import runs
from streamfilter.filter.state import ZIGZAG_CAP, Account, Cell, Episode, Sensor, Shape, Test

LIVE, NOISE, DEAD, DECIMAL, OVER = (shape.value for shape in Shape)
SPIKE = 3  # records, at most
SPIKE_HAZARD, LATER_HAZARD = 0.35, 0.5  # the chance of an end in a record; later, over the length
SWITCH = 0.003  # the chance that a fault changes its shape or size in a record
BROKEN_PRIOR = 0.2  # of noise, and of a dead signal, beside a live one
ORDERS = 16.0  # twice the log range of faults' sizes, whose density is even in the logarithm
DECADES = 3  # that a decimal point may slip
LARGE, TURBULENT = (
    0.03,
    0.4,
)  # the shares of a live signal's surprises that are large, or as of late
WILD, WHITE = 0.3, 0.2  # noise has at least this scale in σ, and this zigzag in its own scale
QUIET, STILLER = 0.04, 0.4  # a dead signal's largest scale: in σ, and in the healthy one's moves
TELLING = 4.0  # standard errors: an estimate nearer to zero says nothing of a factor
RAMP_RATE, NOISE_RATE, SCALE_RATE = 0.04, 0.05, 0.3  # the least, of a drift's bias and the others


@inline
def density(error: float, scale: float) -> float:
    """Student's, with four degrees of freedom."""
    stretch = 1.0 + min(error * error / (4 * scale * scale), 1e30)
    return 0.375 / (scale * stretch * stretch * math.sqrt(stretch))


@inline
def _healthy(sensor: Sensor, error: float, scale: float) -> float:
    """The density of a healthy sensor's surprise: usual, or as large as its large ones."""
    large = max(sensor.track.surprises.large * sensor.fit.unit, scale)
    return (1 - LARGE) * density(error, scale) + LARGE * density(error, large)


@inline
def _predicted(sensor: Sensor, cell: Cell, account: Account) -> float:
    """The true signal, one step on from the account's own past."""
    own = sensor.fit.own
    return cell.fast + effect(own, account.past) - effect(own, sensor.track.past)


@inline
def _step_scale(sensor: Sensor, cell: Cell) -> float:
    track = sensor.track
    unrest = cell.scale / track.usual_scale * (track.volatility / spread(sensor, 1) + 0.2)
    return spread(sensor, sensor.signal.silence + 1) * min(max(math.sqrt(unrest), 0.5), 4.0)


@inline
def _decade(cell: Cell) -> float:
    """The power of ten nearest to the reading over its estimate; 1 if there is none."""
    if cell.signal * cell.guess <= 0:
        return 1.0
    return 10.0 ** min(max(round(math.log10(cell.signal / cell.guess)), -DECADES), DECADES)


@inline
def _slipped(sensor: Sensor, cell: Cell, factor: float, truth: float, scale: float) -> float:
    """The density of the reading, were it the truth times this factor."""
    grain = 0.3 * sensor.signal.resolution / factor
    return (factor != 1) * _healthy(sensor, cell.signal / factor - truth, scale + grain) / factor


@inline
def _newly_slipped(sensor: Sensor, cell: Cell, error: float) -> float:
    telling = abs(cell.guess) > TELLING * error or sensor.episode.absurd > 0
    return telling * _slipped(sensor, cell, _decade(cell), cell.guess, error) / (2 * DECADES)


@inline
def _restart(sensor: Sensor, cell: Cell, shape: int, error: float) -> None:
    """Start an account at this reading, whose estimate has this standard error."""
    episode, truth, departure = sensor.episode, cell.guess, cell.signal - cell.guess
    account = episode.accounts[shape]
    account.count, account.scale = 1.0, _step_scale(sensor, cell)
    if shape == LIVE:
        account.value, episode.precision = departure, 1 / error**2
        account.scale = max(account.scale, 0.2 * abs(departure))
    elif shape == NOISE:
        account.value, account.scale = departure, abs(departure)
    elif shape == DEAD:
        account.value, account.scale = cell.signal, QUIET / 4 * sensor.fit.sigma
    else:
        account.value = _decade(cell) if shape == DECIMAL else 1.0
        truth = cell.signal / account.value
    lasting = 1.0 if shape == LIVE else max(1 - (account.scale / error) ** 2, 0.0)
    assign(account.past, sensor.track.past, lasting * (truth - cell.fast))
    remember(account.past, truth)


@inline
def begin(sensor: Sensor, cell: Cell, fault: float) -> None:
    """Take an episode's first reading, of which `fault` is the chance that it is faulty."""
    episode, error = sensor.episode, spread(sensor, sensor.track.age + 1)
    accounts, departure = episode.accounts, cell.signal - cell.guess
    for shape in range(len(accounts)):
        _restart(sensor, cell, shape, error)
    broken = BROKEN_PRIOR * fault * (episode.test == Test.SPIKE.value)
    rough = math.exp(2 * max(min(context.roughness(sensor), 3.0) - 0.7, 0.0))
    matching = _newly_slipped(sensor, cell, error) * ORDERS * max(abs(departure), error)
    flat = episode.test == Test.FLAT.value
    accounts[LIVE].weight, accounts[OVER].weight = 1.0 - flat, 0.0
    accounts[NOISE].weight = broken * rough
    accounts[DEAD].weight = broken * context.is_rail(sensor, cell.signal) + flat
    accounts[DECIMAL].weight = broken * min(0.3 * matching, 2.5)
    episode.departure, episode.misfit = departure, error
    episode.mobility = ramps.mobility(sensor.trail)
    _normalise(episode)


@inline
def skip(sensor: Sensor, cell: Cell) -> None:
    """Carry the accounts over a gap."""
    for shape in (LIVE, DECIMAL, OVER):
        account = sensor.episode.accounts[shape]
        remember(account.past, _predicted(sensor, cell, account))


@inline
def follow(sensor: Sensor, cell: Cell) -> None:
    """Weigh the accounts by a further reading, and bring them up to date."""
    episode, accounts = sensor.episode, sensor.episode.accounts
    unrest = min(max(cell.scale / sensor.track.usual_scale, 0.7), 3.0)
    step, error = _step_scale(sensor, cell), spread(sensor, sensor.track.age + 1) * unrest
    if episode.test == Test.RAMP.value:
        accounts[LIVE].value *= 1 + 1 / episode.length
    hazard = SPIKE_HAZARD if episode.length <= SPIKE else LATER_HAZARD / (episode.length + 5)
    carried = _carried(sensor, cell, step, error)
    started = _started(sensor, cell, step, error, hazard)
    _learn(sensor, cell, error)
    for shape in range(len(accounts)):
        kept = accounts[shape].weight * carried[shape] * (1 if shape == OVER else 1 - hazard)
        accounts[shape].weight = kept + started[shape]
        if started[shape] > kept:
            _restart(sensor, cell, shape, error)
    live = accounts[LIVE]
    if 1 < live.count < episode.length - 1 and abs(live.value) < error:  # it restarted with no bias
        accounts[OVER].weight, live.weight = accounts[OVER].weight + live.weight, 0.0
    _normalise(episode)


@inline
def _carried(sensor: Sensor, cell: Cell, step: float, error: float) -> tuple[float, ...]:
    """The density of the reading under each account, as it goes on."""
    episode, run, sigma = sensor.episode, sensor.run, sensor.fit.sigma
    value, departure, accounts = cell.signal, cell.signal - cell.guess, episode.accounts
    live, noise, dead, decimal = accounts[LIVE], accounts[NOISE], accounts[DEAD], accounts[DECIMAL]
    moves = max(step, episode.mobility * min(dead.count / 32, 2.0))
    quiet = min(dead.scale, QUIET * sigma, STILLER * moves)
    still = dead.scale < 2 * quiet
    if run.length:  # a repeat is what a dead sensor does, and is as rare as a run for the others
        if abs(departure) < error:
            return 0.5, 0.5, 0.5, 0.5, 1.0
        rarer = max(runs.surprisal(run, run.length) - runs.surprisal(run, run.length - 1), 0.0)
        again = 1.0 if runs.is_habit(run, value) else math.exp(-rarer)
        return (
            again,
            0.1 * again,
            1.0 if run.length >= dead.count - 1 else again * still,
            again,
            again,
        )

    surprise = value - live.value - _predicted(sensor, cell, live)
    doubt = math.sqrt(step * step + (1 - min(sensor.fit.own[0], 1.0)) ** 2 / episode.precision)
    as_live = (1 - TURBULENT) * _healthy(sensor, surprise, doubt)
    as_live += TURBULENT * density(surprise, max(live.scale, doubt))
    centre = noise.value * (1 - 1 / math.sqrt(noise.count + 1))
    as_noise = density(departure - centre, max(noise.scale, WILD * sigma, 2 * step) + error)
    if noise.count > SPIKE and sensor.signal.zigzag < WHITE * min(noise.scale, ZIGZAG_CAP * sigma):
        as_noise *= 0.3
    as_dead = density(value - dead.value, quiet + 0.3 * min(sensor.signal.resolution, step))
    as_dead *= abs(departure) > 2 * error and (still or dead.count <= SPIKE)
    as_decimal = _slipped(sensor, cell, decimal.value, _predicted(sensor, cell, decimal), step)
    as_decimal *= 1.0 if abs(value / decimal.value - cell.guess) < TELLING * error else 0.1
    as_over = _healthy(sensor, value - _predicted(sensor, cell, accounts[OVER]), step)
    return as_live, as_noise, as_dead, as_decimal, as_over


@inline
def _started(
    sensor: Sensor, cell: Cell, step: float, error: float, hazard: float
) -> tuple[float, ...]:
    """The chance that each account starts at this reading, times the reading's density then."""
    if sensor.run.length:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    episode, value, departure = sensor.episode, cell.signal, cell.signal - cell.guess
    live, decimal, over = episode.accounts[LIVE], episode.accounts[DECIMAL], episode.accounts[OVER]
    fresh = SWITCH * (1 + 2 * over.weight)
    broken = fresh * (1 - live.weight * probability(-episode.shift_odds))
    any_size = 1 / (ORDERS * max(abs(departure), error))
    railed = context.is_rail(sensor, value) and abs(value - sensor.signal.last) > 5 * step

    # A fault ends at the estimate, or where the reading less the fault was heading.
    returned = _healthy(sensor, departure, error)
    doubt = math.sqrt(step * step + 1 / episode.precision)
    unshifted = _healthy(sensor, value - _predicted(sensor, cell, live), doubt)
    unscaled = _healthy(sensor, value - _predicted(sensor, cell, decimal), step)
    ended = (1 - over.weight) * returned + live.weight * (unshifted - returned) / 2
    ended += decimal.weight * (unscaled - returned) / 2
    slipped = broken * _newly_slipped(sensor, cell, 1.5 * error)
    return (
        fresh * any_size,
        broken * any_size,
        0.3 * broken * any_size * railed,
        slipped,
        hazard * ended,
    )


@inline
def _learn(sensor: Sensor, cell: Cell, error: float) -> None:
    episode, value, departure = sensor.episode, cell.signal, cell.signal - cell.guess
    accounts = episode.accounts
    live, noise, dead, decimal = accounts[LIVE], accounts[NOISE], accounts[DEAD], accounts[DECIMAL]
    for shape in range(len(accounts)):
        accounts[shape].count += 1
    _learn_scale(live, value - live.value - _predicted(sensor, cell, live), SCALE_RATE)

    # The bias is a mean of departures, each weighed by what it adds to the earlier ones.
    weight = 1 / (error * error * min((error / spread(sensor, 1)) ** 2, live.count))
    weight /= 1 + ((departure - live.value) / (3 * error)) ** 2
    episode.precision += weight
    rate = max(weight / episode.precision, RAMP_RATE * (episode.test == Test.RAMP.value))
    assign(live.past, live.past, -rate * (departure - live.value))
    live.value += rate * (departure - live.value)
    remember(live.past, value - live.value)
    episode.departure += 0.2 * (departure - episode.departure)
    episode.misfit += max(1 / live.count, 0.1) * (abs(departure - live.value) - episode.misfit)

    rate = max(1 / noise.count, NOISE_RATE)
    _learn_scale(noise, departure - noise.value, rate)
    noise.value += rate * (departure - noise.value)
    _learn_scale(dead, value - dead.value, max(1 / dead.count, 2 * NOISE_RATE))
    dead.value += (value - dead.value) / dead.count
    remember(decimal.past, value / decimal.value)
    remember(accounts[OVER].past, value)


@inline
def _learn_scale(account: Account, error: float, rate: float) -> None:
    account.scale += rate * (NORMAL_SPREAD * abs(error) - account.scale)


@inline
def _normalise(episode: Episode) -> None:
    """Make the weights add up to one, and name the likeliest shape while the fault lasts."""
    accounts, total, likeliest = episode.accounts, 1e-300, LIVE
    for shape in range(len(accounts)):
        total += accounts[shape].weight
        if shape != OVER and accounts[shape].weight > accounts[likeliest].weight:
            likeliest = shape
    for shape in range(len(accounts)):
        accounts[shape].weight /= total
    if accounts[OVER].weight < 0.5:
        episode.likeliest = likeliest


@inline
def estimate(sensor: Sensor, cell: Cell) -> float:
    """The true signal. A reading that still carries it counts by the inverse of its added noise."""
    episode, error = sensor.episode, spread(sensor, sensor.track.age + 1)
    account, limit = episode.accounts[episode.likeliest], TELLING * error
    if episode.likeliest == LIVE:
        correction = min(max(cell.signal - account.value - cell.guess, -limit), limit)
        noise = 0.7 * max(account.scale - 1.5 * spread(sensor, 1), 0.0)
    elif episode.likeliest == DECIMAL:
        correction = cell.signal / account.value - cell.guess
        correction *= abs(correction) < 2 * limit
        noise = 0.3 * sensor.signal.resolution / account.value
    elif episode.likeliest == NOISE:
        noise = 1.5 * account.scale / math.sqrt(min(account.count, 30))
        correction = account.value * (abs(account.value) < 2 * error + noise)
    else:
        return cell.guess
    return cell.guess + correction * error * error / (error * error + noise * noise)
