"""A stream of 50,000 sparse keys on a local cluster of two executors, beside one Spark group a key.

The later rows are the costs of the sizing estimate in docs/spark.md, each beside its counterpart with one group a key.
A time for one core is the wall time on two cores, doubled.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from harness import Comparison
from pyspark.find_spark_home import _find_spark_home
from pyspark.sql import SparkSession

from streamtrack import Model, Tracker
from streamtrack.adapters.spark import detect

KEYS, CORES, BUCKETS = 50_000, 2, 256
DENSE = 11  # rows a key in the batches that measure the cost of a row
AGED_KEYS, AGE = 20_000, 480  # after so many readings a history is near its largest
PEER = "one group a key"
GIVEN = Tracker(above=6, model=Model(drift=0, volatility=0.1, noise=1))
LEARNED = Tracker(above=6)


def start_cluster() -> Any:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_HOME=_find_spark_home())
    os.environ["SPARK_SCALA_VERSION"] = "2.13"  # executors look for it when Spark came from pip
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": str(CORES),
    }
    return SparkSession.builder.master(f"local-cluster[{CORES},1,1024]").config(map=settings).getOrCreate()


def group_a_key(readings: Any, template: Tracker) -> Any:
    """The same tracker, run in the way that Spark's manual suggests."""

    def follow(key: Any, frames: Any, state: Any) -> Iterator[Any]:
        tracker = Tracker.from_bytes(state.get[0]) if state.exists else template.spawn(key[0])
        rows = np.concatenate([np.stack([frame["time"].to_numpy(), frame["value"].to_numpy()], 1) for frame in frames])
        rows = rows[np.argsort(rows[:, 0])]
        events = tracker.update_many(rows[:, 1], rows[:, 0])
        state.update((tracker.to_bytes(),))
        if events:
            yield pd.DataFrame({"key": key[0], "time": [event.time for event in events]})

    groups = readings.groupBy("key")
    return groups.applyInPandasWithState(follow, "key string, time double", "saved binary", "append", "NoTimeout")


def micro_batches(spark: Any, job: Any, shapes: list[tuple[int, int]]) -> list[tuple[float, float]]:
    """For each micro-batch of (keys, rows a key): its seconds, and the bytes of state in memory after it."""
    random, now = np.random.default_rng(0), 0
    with TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number, (keys, rows) in enumerate(shapes):
            path = f"{folder}/in/{number}.parquet"
            names, times = [f"sensor-{i:08}" for i in range(keys)], np.repeat(np.arange(now, now + rows + 0.0), keys)
            pd.DataFrame({"key": names * rows, "time": times, "value": random.normal(size=len(times))}).to_parquet(path)
            os.utime(path, (1e9 + number, 1e9 + number))  # Spark takes files in this order
            now += rows
        source = spark.readStream.schema("key string, time double, value double").option("maxFilesPerTrigger", 1)
        writer = job(source.parquet(f"{folder}/in")).writeStream.option("checkpointLocation", f"{folder}/checkpoint")
        query = writer.trigger(availableNow=True).start(f"{folder}/out", "parquet")
        query.awaitTermination()
    return [
        (
            done.durationMs["triggerExecution"] / 1e3,
            done.stateOperators[0].customMetrics["stateOnCurrentVersionSizeBytes"],
        )
        for done in query.recentProgress
    ]


def costs(spark: Any, template: Tracker) -> dict[str, float]:
    """Differences between micro-batches that have one key, a few in every bucket, all keys, and many rows a key."""
    few = 8 * BUCKETS
    shapes = [(KEYS, 5), *[(1, 1), (few, 1), (KEYS, 1), (KEYS, DENSE)] * 2]
    measured = micro_batches(spark, lambda readings: detect(readings, template, buckets=BUCKETS), shapes)
    idle, spread, sparse, dense = np.reshape([seconds for seconds, _ in measured[1:]], (2, 4)).min(axis=0)
    key = CORES * (sparse - spread) / (KEYS - few)
    bucket = (CORES * (spread - idle) - few * key) / BUCKETS
    row = CORES * (dense - sparse) / (KEYS * (DENSE - 1))
    return {"batch": sparse, "b": bucket, "k": key, "r": row, "s": measured[-1][1] / KEYS}


def with_history(spark: Any) -> list[tuple[float, float]]:
    """The seconds of a micro-batch and the bytes of a key, for young streams and for those whose history is full."""
    shapes = [(AGED_KEYS, 5), *[(AGED_KEYS, 1)] * 3, (AGED_KEYS, AGE), *[(AGED_KEYS, 1)] * 3]
    measured = micro_batches(spark, lambda readings: detect(readings, LEARNED, buckets=BUCKETS), shapes)
    return [(seconds, size / AGED_KEYS) for seconds, size in (min(measured[1:4]), min(measured[5:]))]


def run() -> Iterator[Comparison]:
    spark = start_cluster()
    jvm = spark.sparkContext._gateway.proc
    try:
        ours = {"given": costs(spark, GIVEN), "learned": costs(spark, LEARNED)}
        young, aged = with_history(spark)
        # The peer gets a warm cluster, and its first micro-batch, which has no state to read: both favour it.
        (theirs, size), *_ = micro_batches(spark, lambda readings: group_a_key(readings, GIVEN), [(KEYS, 1)])
    finally:
        spark.stop()
        jvm.stdin.close()  # its signal to exit
        jvm.wait()
    job = f"Spark, a micro-batch of {AGED_KEYS:,} keys with full histories"
    yield Comparison(job, "with none", aged[0], young[0], target=1 / 1.5)
    yield Comparison("A key's state there", "with none", aged[1], young[1], unit="B")
    group, peer = CORES * theirs / KEYS, f"{PEER}, given model"
    for model, cost in ours.items():
        job = f"Spark, {model} model"
        goal = 10 if model == "given" else None
        yield Comparison(
            f"{job}: a micro-batch of {KEYS:,} keys, one row each", peer, cost["batch"], theirs, target=goal
        )
        yield Comparison(f"{job}: `b`, a bucket on one core", f"{peer}: a group", cost["b"], group)
        yield Comparison(f"{job}: `k`, a key on one core", f"{peer}: a group", cost["k"], group)
        yield Comparison(f"{job}: `r`, a further row on one core", f"{peer}: a group", cost["r"], group)
        yield Comparison(f"{job}: `s`, a key's state", peer, cost["s"], size / KEYS, unit="B")
