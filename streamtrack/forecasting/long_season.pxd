cimport cython
from streamtrack.forecasting.seasons cimport Season, Series

cdef double LONG, LONG_IF_EXPECTED, FAINT

@cython.locals(i=Py_ssize_t, series=Series)
cdef Series series_of(object values)
@cython.locals(i=Py_ssize_t, stretch=Py_ssize_t)
cdef double variance_of_means(Series series, Py_ssize_t length) noexcept
@cython.locals(i=Py_ssize_t)
cdef double wave_variance(Series series, double period) noexcept


@cython.final
cdef class LongSeason:
    cdef double start, width, span, slow_variance
    cdef Season season

    cdef double slow_variance_after(self, double duration) noexcept
    cdef bint stands_out(self, double variance) noexcept
