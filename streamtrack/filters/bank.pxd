cimport cython

cdef double MEMORY, MOST_SQUARED, TINY
cdef Py_ssize_t SIZE


@cython.final
@cython.no_gc
cdef class Design:
    cdef readonly double noise_variance, rate, drift, drift_variance, switching, young_switching
    cdef double prior[20]
    cdef double noisiness[20]
    cdef double roughness[20]
    cdef double first_slope[20]
    cdef double wander[20]
    cdef double bends[20]
    cdef double growth[20]
    cdef double power[20]
    cdef double echo[20]
    cdef double learns[20]
    cdef double per_noise[20]
    cdef double per_rate[20]


@cython.final
@cython.no_gc
cdef class Bank:
    cdef Design design
    cdef public double level[20]
    cdef public double slope[20]
    cdef public double level_variance[20]
    cdef public double covariance[20]
    cdef public double slope_variance[20]
    cdef public double scale[20]
    cdef public double weight[20]
    cdef public double evidence, readings, mean, calm, previous
    cdef public double elapsed, steps

    @cython.locals(j=Py_ssize_t)
    cdef void start(self, double level, double variance, double scale, double slope, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void loosen(self, double level, double scale, double slope, double interval) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void widen(self, double scale) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void predict(self, double dt, double interval, bint seen) noexcept
    @cython.locals(j=Py_ssize_t, with_level=double[20], with_slope=double[20], precision=double[20],
                   surprise=double[20], squared=double[20])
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
    cdef double strangeness(self, double y) noexcept
    @cython.locals(j=Py_ssize_t)
    cdef void pool(self) noexcept
    cdef inline double fading(self) noexcept
    cdef inline double doubt(self) noexcept
