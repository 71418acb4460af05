cimport cython
from streamtrack.forecasting.seasons cimport Series

cdef double INFINITY, BREAK_PRIOR, NEGLIGIBLE, PLAIN_JUMP, LEAST_OFFSET
cdef Py_ssize_t FEWEST_SLOPED


@cython.final
cdef class Line:
    cdef double uu, uv, vv, uz, vz, zz, level, slope, slope_precision, squares

    cdef void clear(self) noexcept
    cdef inline void add(self, double u, double v, double z) noexcept
    cdef inline void solve(self, bint sloped) noexcept


@cython.final
cdef class Trend:
    cdef readonly double level, slope, level_variance, covariance, slope_variance, sloped, lasted
    cdef double old_level, old_slope, new_level, new_slope, total, best, centre, spread, slope_odds
    cdef Py_ssize_t count, per_group, jump
    cdef double places[64]
    cdef double means[64]

    @cython.locals(i=Py_ssize_t, end=Py_ssize_t)
    cdef void group(self, Series series, Py_ssize_t groups) noexcept
    cdef inline void extend(self, Line line, double phi, Py_ssize_t i, Py_ssize_t neighbour) noexcept
    @cython.locals(i=Py_ssize_t, length=Py_ssize_t, at=Py_ssize_t, stride=Py_ssize_t, next_break=Py_ssize_t, prior=double, whole=bint, sloped=Py_ssize_t, fitted=Py_ssize_t, old=Line, new=Line,
                   levels=double[64], slopes=double[64], squares=double[64], level_precisions=double[64],
                   slope_precisions=double[64])
    cdef int try_breaks(self, double phi, double stays) except -1
    cdef void accumulate(self, Line line, double weight, double variance, double stays) noexcept
    cdef void rescale(self, double factor) noexcept
    cdef void finish(self) noexcept
    cpdef double at(self, double place) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef void find_jump(self) noexcept
    @cython.locals(i=Py_ssize_t, middle=Py_ssize_t)
    cdef void place_break(self, Series series) noexcept
    cdef double other_at(self, double place) noexcept
