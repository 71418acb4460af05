"""Write the simulated recordings that the README and the guide use, into the current folder."""

import csv
from collections.abc import Iterable, Sequence

import numpy as np

rng = np.random.default_rng(0)


def write(name: str, header: str, rows: Iterable[Sequence[object]]) -> None:
    with open(name, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *rows])
    print("wrote", name)


def server() -> None:
    """A month of load with a daily cycle, whose peaks pass 80 in the last week."""
    days = np.arange(30 * 288) / 288
    load = 50 + 0.6 * days + 15 * np.sin(np.pi * days) ** 2 + rng.normal(0, 1, len(days))
    times = np.datetime64("2026-03-01T00:00") + np.arange(len(days)) * np.timedelta64(5, "m")
    write("cpu.csv", "time,cpu", zip(times, load.round(1), strict=True))


def cells(name: str, prefix: str, ages: Sequence[int]) -> None:
    """Capacities that fade slowly and then fall past 1.4, read every ten cycles."""
    rows = []
    for unit, age in enumerate(ages, 1):
        life = rng.lognormal(np.log(800), 0.15)
        shares = np.arange(0, min(age, 1.1 * life), 10) / life
        capacities = 2 - 0.2 * shares - 0.4 * shares**5 + rng.normal(0, 0.005, len(shares))
        rows += [(f"{prefix}{unit}", 10 * row, capacity) for row, capacity in enumerate(capacities.round(3))]
    write(name, "cell,cycle,capacity", rows)


def probe() -> None:
    """A freezer that passes -15 at row 1,000. Its probe rounds, drops out to -127, and reboots at row 600."""
    minutes = np.arange(1200)
    celsius = np.round(2 * (-20 + 0.005 * minutes + rng.normal(0, 0.2, len(minutes)))) / 2
    celsius[rng.random(len(minutes)) < 0.05] = -127
    uptime = np.where(minutes < 600, minutes, minutes - 600)
    write("probe.csv", "time,celsius", zip(60 * uptime, celsius, strict=True))


def flow() -> None:
    """The level steps up after reading 200, and the noise triples after reading 450."""
    noise = rng.normal(size=600) * np.repeat([1, 3], [450, 150])
    write("flow.csv", "time,flow", enumerate((np.repeat([20, 24], [200, 400]) + noise).round(2), 1))


server()
cells("past.csv", "old", [2000] * 20)
cells("now.csv", "cell", [200, 600, 400, 550])
probe()
flow()
