"""Change points: `locate` beside ruptures and skchange, and `ChangeDetector` beside Focus and river."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import Comparison, best_time

from streamtrack.changepoint import ChangeDetector, locate
from streamtrack.evaluation.changes import ChangeStream


def offline(n: int = 100_000) -> Iterator[Comparison]:
    import ruptures
    from skchange.interval_scorers import CUSUM

    y = ChangeStream(n, [2 * n // 5], 0.5).readings()
    splits = np.column_stack([np.zeros(n - 1, int), np.arange(1, n), np.full(n - 1, n)])

    def cusum() -> object:
        scorer = CUSUM().fit(y[:, None])
        return scorer.evaluate(scorer.precompute(y[:, None]), splits).argmax()

    job, ours = f"`locate` with its posterior, {n:,} readings", best_time(lambda: locate(y).bayes, 20)
    binseg = best_time(lambda: ruptures.Binseg(model="l2").fit(y).predict(n_bkps=1), 1)
    yield Comparison(job, "ruptures `Binseg`", ours, binseg, target=100)
    yield Comparison(job, "skchange `CUSUM` and argmax", ours, best_time(cusum, 20), target=1)


def online(n: int = 100_000) -> Iterator[Comparison]:
    from changepoint_online import Focus, Gaussian
    from river.drift import ADWIN, PageHinkley

    readings = ChangeStream(n).readings()
    values = readings.tolist()

    def per_update(make: Callable[[], Any]) -> float:
        def job() -> None:
            update = make().update
            for y in values:
                update(y)

        return best_time(job, 5) / n

    def focus() -> None:
        detector = Focus(Gaussian())
        for y in values:
            detector.update(y)
            if detector.statistic() > 9.6:  # as often as ours, so that both keep as many splits
                detector = Focus(Gaussian())

    job, ours, page_hinkley = "`ChangeDetector.update`", per_update(ChangeDetector), per_update(PageHinkley)
    yield Comparison(job, "changepoint-online `Focus` with its statistic", ours, best_time(focus) / n, target=20)
    yield Comparison(job, "river `PageHinkley`", ours, page_hinkley, target=2)
    yield Comparison(job, "river `ADWIN`", ours, per_update(ADWIN))
    many = best_time(lambda: ChangeDetector().update_many(readings), 5) / n
    yield Comparison("`ChangeDetector.update_many`, a reading", "river `PageHinkley`", many, page_hinkley)


def run() -> Iterator[Comparison]:
    yield from offline()
    yield from online()
