"""Readings that are rejected, or in doubt, show in what a replay prints and writes."""

import numpy as np
import pandas as pd


def test_a_replay_that_ends_in_doubt_says_so(cli, tmp_path):
    ys = np.r_[50 + 0.3 * np.sin(np.arange(30) ** 2), 99, 99, 99]
    ys[10] = -127
    np.savetxt(file := tmp_path / "probe.csv", ys)
    out = cli("track", file, "--above", 90, "--ranking", tmp_path / "ranked.csv").out
    assert "may have jumped to 99, past the level (the last 3 readings are in doubt)" in out
    assert "rejected" in out
    (row,) = pd.read_csv(tmp_path / "ranked.csv").itertuples()
    assert (row.rejected, row.in_doubt, row.soonest) == (4, 3, 0)
    assert row.std > 20
