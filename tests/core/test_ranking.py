"""The head of a ranking is that of all the forecasts, though few are made."""

import numpy as np
import pytest

from streamtrack import Fleet, Model, Tracker
from streamtrack.urgency import by_urgency, median_time_left

TEMPLATES = {
    "above": Tracker(above=100),
    "band": Tracker(above=100, below=-15),
    "confidence": Tracker(above=75, confidence=0.99),
    "trend": Tracker(above=100, trend=True),
    "given": Tracker(above=100, below=-15, model=Model(0.01, 0.3, 1)),
    "given drift": Tracker(above=100, model=Model(drift=0.01)),
}


def mixed_fleet(template, readings, each=40):
    """Flat, rising, falling, wandering, seasonal, bending, bursting and just leaping units."""
    random = np.random.default_rng(readings)
    t, size = np.arange(readings)[:, None], lambda most: random.uniform(0, most, each)
    shapes = [
        0 * t * size(1),
        t / readings * size(30),
        -t / readings * size(10),
        np.cumsum(random.normal(size=(readings, each)), axis=0) * size(8) / readings**0.5,
        size(25) * np.sin(2 * np.pi * t / 24 + size(7)) + t / readings * size(5),
        size(30) * (t / readings) ** (1 + size(7)),
        size(30) * ((t + size(40)) % 40 < 10),
        size(40) * (t >= readings - 3),
    ]
    ys = np.hstack([size(70) + shape + size(1.5) * random.normal(size=shape.shape) for shape in shapes])
    fleet = Fleet(template)
    fleet.update_many(np.tile(np.arange(ys.shape[1]), readings), ys.ravel(), 60.0 * t.repeat(ys.shape[1]))
    return list(fleet.detectors.values())


@pytest.mark.parametrize("readings", [1, 2, 5, 12, 40, 200, 1500])
@pytest.mark.parametrize("template", TEMPLATES)
def test_the_bound_holds_and_the_head_is_exact(template, readings):
    units = mixed_fleet(TEMPLATES[template], readings)
    left = {unit: median_time_left(unit) for unit in units}
    assert [unit.key for unit in units if not unit.least_time_left() <= left[unit]] == []
    for fired in (None, {}):
        assert by_urgency(units, 10, fired, left.get, 300)[:10] == by_urgency(units, None, fired, left.get)[:10]


@pytest.mark.parametrize(("rise", "most"), [(5.0, 2000), (0.0, 5000)])
def test_ten_of_many_take_few_forecasts(rise, most):
    random, keys, readings = np.random.default_rng(0), 20_000, 30
    ys = random.uniform(0, 60, keys) + np.linspace(0, 1, readings)[:, None] * random.exponential(rise, keys)
    fleet = Fleet(Tracker(above=100))
    fleet.update_many(np.tile(np.arange(keys), readings), (ys + random.normal(size=ys.shape)).ravel())
    looked_at = by_urgency(list(fleet.detectors.values()), 10, {})
    assert len(looked_at) < most
    assert looked_at[:10] == by_urgency(list(fleet.detectors.values()), None, {})[:10]
