import random

import numpy as np

from streamfilter.service.kafka.merge import WAIT, Merge


def add(merge, partition, times, now=0.0):
    merge.add(partition, [(partition, t) for t in times], np.array(times, float), now)


def test_a_backlog_comes_out_in_event_time_however_it_is_fetched():
    chance, merge, out = random.Random(0), Merge("abc", 0.0), []
    left = {"a": [t // 3 for t in range(900)], "b": list(range(300)), "c": list(range(0, 300, 7))}
    total, now = sum(map(len, left.values())), 0.0
    while behind := [name for name in left if left[name]]:
        name, count, now = chance.choice(behind), chance.randint(1, 60), now + 10
        add(merge, name, left[name][:count], now)
        del left[name][:count]
        out += merge.release([name for name in left if left[name]], now)
    out += merge.release([], now + WAIT)
    assert len(out) == total
    assert [t for _, t in out] == sorted(t for _, t in out)


def test_a_wrong_or_absent_stamp_keeps_its_place():
    merge = Merge("ab", 0.0)
    add(merge, "a", [0, 1, 9e9, 3, 4, np.nan, 6, -9e9, 8, 9])
    add(merge, "b", list(range(10)))
    out = merge.release([], WAIT)
    partitions = [at for at, (name, _) in enumerate(out) if name == "a"]
    assert np.abs(np.array(partitions) - 2 * np.arange(10)).max() <= 2


def test_a_silent_partition_or_a_slow_clock_holds_the_others_only_briefly():
    merge = Merge("abc", 0.0)
    add(merge, "a", [100, 101, 102])
    assert merge.release([], 0.0) == []
    add(merge, "b", [1, 2, 3], WAIT)
    assert [t for _, t in merge.release([], WAIT)] == [1, 2, 3, 100, 101, 102]
