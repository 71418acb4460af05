cdef double NAN

cdef class Belief:
    cdef public double mean, variance, error, error_covariance, error_residual


cdef class Filter:
    cdef public double mean, age, interval, unevenness
    cdef public unsigned char intervals, since_gap

    cdef int step(self, double y, double age) except -1
    cdef Py_ssize_t skip(self, const double[::1] ys, const double[:] ts, Py_ssize_t first, double started,
                         double low, double high) noexcept
    cdef int anchor(self, double x, double variance, double age) except -1
    cdef int describe(self, Belief belief) except -1
    cdef bint is_ready(self) noexcept
    cdef double caution(self) noexcept
    cdef double drift_now(self) noexcept
    cdef double hidden_rate(self) noexcept
    cdef double error_rate(self) noexcept
    cdef double margin(self) noexcept
    cdef double ahead(self, double duration, double doubt) noexcept
    cdef void pace(self, double dt) noexcept
