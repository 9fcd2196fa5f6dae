from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from aidrx.fleet.candidates import PER_ROUND, code_of, coordinates_of, first_round, next_round
from aidrx.fleet.selection import select
from aidrx.jobs.conditions import setup_for
from aidrx.tuning.space import Coordinates, Space


def total(gains, columns):
    return sum(max([0, *(row[column] for column in columns)]) for row in gains.tolist())


def cases():
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = rng.integers(1, 25), rng.integers(1, 11)
        values = rng.random(shape) if rng.random() < 0.5 else np.ones(shape)  # equal gains make it a cover
        gains, count = values * (rng.random(shape) < rng.uniform(0.15, 0.9)), int(rng.integers(1, 5))
        sets = combinations(range(shape[1]), min(count, shape[1]))
        yield gains, count, max(total(gains, columns) for columns in sets)


def test_it_equals_brute_force_even_where_swaps_do_not():
    beyond_swaps = 0
    for gains, count, best in cases():
        chosen = select(gains, count)
        assert len(chosen) <= count
        assert total(gains, chosen) == pytest.approx(best)
        assert all(total(gains, {*chosen} - {each}) < best - 1e-12 for each in chosen)
        beyond_swaps += total(gains, select(gains, count, max_branches=0)) < best - 1e-9
    assert beyond_swaps > 0


def test_with_nothing_to_gain_nothing_is_chosen():
    assert select(np.zeros((3, 4)), 2) == []


def test_a_code_gives_back_its_setting():
    setting = Coordinates(Fraction(100, 3), 4, Fraction(1, 2), Fraction(50, 3), 3, True, 8)
    assert repr(coordinates_of(code_of(setting))) == repr(setting)


@pytest.mark.parametrize("devices", [1, 5, 5000])
def test_as_many_candidates_are_tried_for_any_number_of_devices(devices):
    setup = setup_for()
    space = Space(cell=setup.cell, gnb=setup.gnb, max_sleep_ms=setup.max_sleep_ms)
    grid = space.grid()
    own = [code_of(grid[n * 37 % len(grid)]) for n in range(devices)]
    first = first_round(own, space)
    second = next_round(first[:3], first, space)
    assert len({*first, *second}) == len(first) + len(second) == 2 * PER_ROUND
    assert all(coordinates_of(code) in space for code in first + second)
    assert devices > PER_ROUND or set(own) <= set(first)


def test_a_busy_device_s_short_cycle_is_tried_under_a_longer_cycle():
    setup = setup_for()
    space = Space(cell=setup.cell, gnb=setup.gnb, max_sleep_ms=setup.max_sleep_ms)
    own = [Coordinates(40, 1, 1, 20, 6), Coordinates(128, 1, 1, 32, 13), Coordinates(20, 1, 1)]
    assert code_of(Coordinates(80, 1, 1, 20, 6)) in first_round([*map(code_of, own)], space)
