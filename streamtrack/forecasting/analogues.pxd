cimport cython
from streamtrack.forecasting.futures cimport Futures
from streamtrack.forecasting.pattern cimport Pattern
from streamtrack.forecasting.seasons cimport Season, Series
from streamtrack.forecasting.trend cimport Trend

cdef enum:
    ROOM = 48

cdef Py_ssize_t COUNT, REPLAYED, DRAWN, STRIDE_AT, STEPS
cdef double NORMAL[ROOM]
cdef double INFINITY, FAR_GROWTH, HALF_LIFE, PHASE_SLIP, SLOW_UNLIKE, QUICK_UNLIKE, LINGERING, GAIN_SPREAD
cdef double SLOPE_ERRORS, SLOPE_CHANGE, NEW_SLOPE_LASTS, SCALE_OF_SPREAD, SCALE_OF_STD, ROUGH_SHARE, ROUGH_NOISE
cdef double NEAR_GAIN, GAIN_ONSET, SMOOTHING, MOST_JITTER, ACTIVITY_UNLIKE, PLAIN_SHARE, SCALE_OF_SEASONS, MARGIN, SLOW_MOVES

cdef double uniform(int k, int stride) noexcept
cdef double normal(int k, int stride) noexcept
cdef double t_tail(double z) noexcept


cdef class Analogues(Futures):
    cdef Pattern pattern
    cdef double now, above, below, std, noise, clean, height_variance, base, residual, ahead, variance
    cdef Py_ssize_t steps, replayed, slip
    cdef Py_ssize_t blocks[ROOM]
    cdef double[ROOM] near_gains, gains, roughs, shifts, leads, slopes, lasts
    cdef double[ROOM] tops, bottoms, aways, peaks, troughs, ups, downs, tails
    cdef double[281] times, chances

    @cython.locals(i=Py_ssize_t, weights=Series, slip=double, in_phase=double, recency=double)
    cdef Series likeness(self)
    @cython.locals(i=Py_ssize_t, k=int, block=Py_ssize_t, weights=Series)
    cdef int start(self) except -1
    @cython.locals(block=Py_ssize_t, low=double, high=double)
    cdef void start_from(self, int k, Py_ssize_t i) noexcept
    cdef void draw(self, int k) noexcept
    @cython.locals(i=Py_ssize_t, k=Py_ssize_t, ahead=double, season_low=double, season_high=double, low=double, high=double, mean_low=double, mean_high=double)
    cdef void replay(self, Py_ssize_t blocks) noexcept
    @cython.locals(i=Py_ssize_t, k=Py_ssize_t, _=Py_ssize_t, low=double, high=double, away=double)
    cdef void gather(self, Py_ssize_t blocks) noexcept
    @cython.locals(k=Py_ssize_t)
    cdef void extrapolate(self) noexcept
    cdef double scale(self) noexcept
    @cython.locals(k=Py_ssize_t)
    cdef void step(self) noexcept
    @cython.locals(early=Py_ssize_t, late=Py_ssize_t, middle=Py_ssize_t)
    cpdef double crossed_by(self, double duration) except -1
