cimport cython

cdef double INFINITY
cdef double ROOT_HALF, NORMAL_PEAK


cdef double upper_tail(double z) noexcept
cdef double density(double z) noexcept
cdef double image_term(double exponent, double tail_from, double log_height) noexcept
cdef double overshoot(double drift, double rate, double interval) noexcept


@cython.final
cdef class Piece:
    cdef double weight, up, down, spread, drift, drift_variance, covariance, rate, growth, pace, horizon

    cdef double crossed_by(self, double duration) noexcept

    @cython.locals(k=int)
    cdef double exit_by(self, double time, double room, double drift) noexcept
