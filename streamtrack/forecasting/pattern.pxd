cimport cython
from streamtrack.forecasting.history cimport History, Life, Recent
from streamtrack.forecasting.long_season cimport LongSeason
from streamtrack.forecasting.seasons cimport Season, Series
from streamtrack.forecasting.trend cimport Trend

cdef Py_ssize_t LONG_SEARCH, LATELY, TREND_BATCHES, SLIP
cdef double NAN, INFINITY, EDGE, LONG_ERROR, SLOW_MEMORY, PERSISTENCE, ACTIVITY_MEMORY
cdef double CLEAN_SEASONS, CLEANEST_SEASONS, CLEAN_NOISE, CLEANEST_NOISE, EXACT_SEASONS


@cython.final
cdef class Pattern:
    cdef readonly double start, width, origin, spread, seen, mean_slope, seasonal_variance, seasonal_share
    cdef double per_block, edge, lowest, highest, decay, persistence
    cdef readonly Py_ssize_t size, wrap
    cdef readonly long long changes
    cdef Series middles, lows, highs, unfollowed, slow, activity
    cdef LongSeason found_long
    cdef Season main, long
    cdef list seasons, found, periods
    cdef readonly Trend trend
    cdef tuple key, long_key

    @cython.locals(i=Py_ssize_t)
    cdef int read(self, Recent recent, Py_ssize_t size) except -1
    @cython.locals(i=Py_ssize_t)
    cdef int remove_long_season(self, History history, Pattern earlier) except -1
    cdef int search(self, History history, Pattern earlier) except -1
    cdef inline void subtract(self, Py_ssize_t i, double amount) noexcept
    @cython.locals(i=Py_ssize_t, season=Season, rest=Series)
    cdef int decompose(self, bint for_trend) except -1
    @cython.locals(i=Py_ssize_t, back=Py_ssize_t, season=Season)
    cdef int prepare_replay(self) except -1
    @cython.locals(i=Py_ssize_t, before=double, total=double, slow=double)
    cdef int measure_activity(self) except -1
    cdef void straddle_break(self, Py_ssize_t i) noexcept
    cdef double unprecedented(self, double residual) noexcept
    cdef bint still_reads(self, History history, bint for_trend) except -1
    cdef double slow_variance(self, double ahead) noexcept
    cdef double exactness(self) noexcept
    @cython.locals(k=Py_ssize_t)
    cdef Py_ssize_t slip_at(self, double place) noexcept
    @cython.locals(k=Py_ssize_t, slip=Py_ssize_t, low=double, high=double)
    cdef double beyond_slip(self, double place, double residual) noexcept
    cdef double cleanness(self, double noise) noexcept
    cpdef double place_at(self, double age) noexcept
    cpdef double trend_at(self, double place) noexcept
    cdef double main_seasonal(self, double place) noexcept
    @cython.locals(season=Season)
    cdef double minor_seasonal(self, double place) noexcept
    cdef double long_seasonal(self, double place) noexcept
    cpdef double seasonal(self, double place) noexcept
    @cython.locals(i=Py_ssize_t, ahead=double, behind=double, extreme=double)
    cdef double reversals(self, double least) noexcept
    @cython.locals(i=Py_ssize_t, lowest=double, highest=double)
    cdef double departure(self) noexcept
    cdef bint is_on_new_line(self) noexcept
    cdef double travel(self) noexcept
    cdef double believed(self, double slope) noexcept


@cython.locals(batch=Py_ssize_t, size=Py_ssize_t, period=double)
cdef Py_ssize_t blocks_to_read(History history, bint for_trend) except -1
cdef tuple long_key(History history)
@cython.locals(pattern=Pattern)
cpdef Pattern pattern_of(History history, bint for_trend)
