cimport cython

cdef double MEMORY, MOST_SQUARED, TINY
cdef Py_ssize_t SIZE


@cython.final
@cython.no_gc
cdef class Design:
    cdef readonly double noise_variance, rate, drift, drift_variance, switching, young_switching
    cdef double prior[18]
    cdef double noisiness[18]
    cdef double roughness[18]
    cdef double first_slope[18]
    cdef double wander[18]
    cdef double bends[18]
    cdef double growth[18]
    cdef double power[18]
    cdef double echo[18]
    cdef double learns[18]
    cdef double per_noise[18]
    cdef double per_rate[18]


@cython.final
@cython.no_gc
cdef class Bank:
    cdef Design design
    cdef public double level[18]
    cdef public double slope[18]
    cdef public double level_variance[18]
    cdef public double covariance[18]
    cdef public double slope_variance[18]
    cdef public double scale[18]
    cdef public double weight[18]
    cdef public double evidence, readings, mean, calm, previous
    cdef public double elapsed, steps

    @cython.locals(j=Py_ssize_t)
    cdef void start(self, double level, double variance, double scale, double slope, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void loosen(self, double level, double scale, double slope, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void retime(self, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void widen(self, double scale) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void predict(self, double dt, double interval, bint seen) noexcept
    @cython.locals(j=Py_ssize_t, with_level=double[18], with_slope=double[18], precision=double[18],
                   surprise=double[18], squared=double[18])
    cdef void correct(self, double y, double least_scale) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void fix(self, double x, double variance) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void mix(self, double interval, double switched) noexcept
    cdef double switching(self) noexcept
    cdef inline double noise_of(self, Py_ssize_t j) noexcept
    cdef inline double growth_of(self, Py_ssize_t j) noexcept
    cdef inline double wander_of(self, Py_ssize_t j) noexcept
    cdef inline double pinned_scale(self, Py_ssize_t j, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double variance(self) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double drift(self) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double noise_variance(self) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double rate(self, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double drift_variance(self) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef double travel(self, double duration, double interval) noexcept
    @cython.locals(j=Py_ssize_t, least=double)
    cdef list courses(self, double offset, double extra_variance, double error_rate, double interval)
    @cython.locals(j=Py_ssize_t)
    cdef double strangeness(self, double y, bint narrow) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void pool(self) noexcept
    cdef inline double fading(self) noexcept
    cdef inline double doubt(self) noexcept
