"""A single time counts the same seconds as the standard library does."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamtrack import InputError
from streamtrack.clock import read_time


@given(st.datetimes(datetime(1700, 1, 1), datetime(2250, 1, 1)), st.sampled_from([UTC, ZoneInfo("Europe/Berlin")]))
def test_seconds_since_1970(naive, zone):
    seconds = (naive - datetime(1970, 1, 1)).total_seconds()
    assert [read_time(t)[0] for t in (naive, pd.Timestamp(naive), np.datetime64(naive))] == [seconds] * 3
    zoned = naive.replace(tzinfo=zone)
    assert read_time(zoned)[0] == (zoned - datetime(1970, 1, 1, tzinfo=UTC)).total_seconds()


@pytest.mark.parametrize("missing", [pd.NaT, np.datetime64("NaT", "s")])
def test_a_missing_time_is_refused(missing):
    with pytest.raises(InputError, match="a time must be"):
        read_time(missing)
