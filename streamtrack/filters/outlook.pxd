cimport cython

cdef double CHANGING_ONSET, FORESIGHT, INFINITY, STEADY_ONSET, TOWARD


@cython.final
@cython.no_gc
cdef class LongRun:
    cdef public double since, level, blocks, drift, recent, swing, sway

    cdef void restart(self) noexcept
    cdef void follow(self, double level, double slope, double age) noexcept
    cdef double share(self, double duration, double block) noexcept
    cdef double persistence(self, double block) noexcept

    @cython.locals(weight=double, mean=double, variance=double, drift=double, rate=double, drift_variance=double,
                   covariance=double, wander=double, growth=double)
    cdef object leaning(self, object course, double side)
    cdef list shape(self, list courses, double mean, double variance, double above, double below, double readings,
                    double interval)
    cdef bint moves(self, object course, double room, double age) except -1
    cdef list quickening(self, object course, double readings, double interval)
