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


@cython.final
cdef class Forecast:
    cdef list pieces
    cdef double above, below, step, wait, crossed, ever

    @cython.locals(weight=double, mean=double, variance=double, drift=double, rate=double, drift_variance=double,
                   covariance=double, slope_noise=double, growth=double, cell=int, cells=int, piece=Piece, mass=double)
    cdef int add(self, object component, object grid, double alive) except -1

    @cython.locals(piece=Piece)
    cdef void rescale(self, double alive) noexcept

    @cython.locals(piece=Piece)
    cdef double continuous(self, double duration) except -1
    cdef double smooth(self, double duration) except -1
    cpdef double by(self, double duration) except -1

    @cython.locals(piece=Piece)
    cdef double solve(self, double p) except -1
