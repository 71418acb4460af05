cimport cython

cdef double NAN, SHORTEST, BIN_FEE, LIKELY_FEE, SEARCH_FEE, LIKELY_CYCLES, SEARCH_CYCLES, CLIP
cdef double PLAIN_PEAK, PLAIN_RISE, SAME, SIDEBAND, FEW_CYCLES, CLEARLY_MORE, DISTINCT
cdef Py_ssize_t FINE_BINS, COARSE_BINS, MOST_SEASONS


@cython.final
cdef class Series:
    cdef public Py_ssize_t size
    cdef double slope
    cdef public double values[512]

    @cython.locals(i=Py_ssize_t, twin=Series)
    cdef Series copy(self, Py_ssize_t size)
    @cython.locals(i=Py_ssize_t)
    cdef double remove_line(self) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef double count(self) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef double innovation_variance(self) noexcept


@cython.final
cdef class Season:
    cdef readonly double period, variance
    cdef double per_block
    cdef Py_ssize_t bins
    cdef double shape[65]

    @cython.locals(i=Py_ssize_t, at=Py_ssize_t, end=Py_ssize_t, span=Py_ssize_t, phase=double, inside=double, total=double, counts=double[65])
    cdef void fit(self, Series series) noexcept
    cpdef double at(self, double place) noexcept
    @cython.locals(at=Py_ssize_t)
    cdef inline double between(self, double phase) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef void remove(self, Series series) noexcept


@cython.locals(season=Season, rest=Series)
cdef double gain(Series series, double before, double period, Py_ssize_t bins) except? -1

@cython.locals(i=Py_ssize_t, k=Py_ssize_t, peak=Py_ssize_t, lowest=Py_ssize_t, lag=Py_ssize_t, length=Py_ssize_t, fast=Py_ssize_t, filled=double[::1],
               powers=double[::1], correlations=double[::1])
cdef list suggested_periods(Series series)
cdef double vertex(double left, double middle, double right) noexcept
@cython.locals(rest=Series, season=Season)
cdef double left_by(Series series, double period, Py_ssize_t bins) except? -1
cdef double sharpened(Series series, double period, Py_ssize_t bins) except? -1
@cython.locals(i=Py_ssize_t, rest=Series)
cpdef list find_periods(Series series, object given, object likely)
@cython.locals(net=double, needed=double, best_gain=double, period=double, bins=Py_ssize_t, best_bins=Py_ssize_t)
cdef tuple best_period(Series series, list likely, list known)
@cython.locals(other=double)
cdef double slip(double period, list others, Py_ssize_t size) except -1
@cython.locals(i=Py_ssize_t, season=Season, rest=Series)
cpdef Season season_of(Series series, double period, Py_ssize_t bins)
