cimport cython
from streamtrack.filters.cycles cimport Cycles
from streamtrack.filters.imm cimport Bank

cdef double BLOCK, CHANGING_ONSET, FORESIGHT, INFINITY, STEADY_ONSET, TOWARD


@cython.final
@cython.no_gc
cdef class LongRun:
    cdef public double since, level, blocks, drift, recent, swing, sway

    cdef void restart(self) noexcept
    cdef void follow(self, double level, double slope, double age) noexcept
    cdef double share(self, double duration, double block) noexcept
    cdef double persistence(self, double block) noexcept

    @cython.locals(weight=double, mean=double, variance=double, drift=double, rate=double, drift_variance=double,
                   covariance=double, slope_noise=double, growth=double)
    cdef object leaning(self, object component, double side)
    cdef list shape(self, list components, double mean, double variance, double above, double below, double readings,
                    double interval)
    cdef bint moves(self, object component, double room, double age) except -1
    cdef list quickening(self, object component, double readings, double interval)


@cython.final
@cython.no_gc
cdef class Outlook:
    cdef readonly LongRun long_run
    cdef readonly Cycles cycles

    cdef void note_restart(self, double jump, double moved) noexcept
    cdef void note_turns(self, Bank bank, double age, double interval) noexcept
    cdef list shape(self, list components, object now, Bank bank, double age, double interval, double above,
                    double below)
    @cython.locals(j=Py_ssize_t, share=double)
    cdef double travel(self, Bank bank, double age, double interval, double duration, double errors,
                       bint steady) noexcept
