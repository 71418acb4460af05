cimport cython
from streamtrack.filters.bank cimport Bank
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.cycles cimport Cycles
from streamtrack.filters.held cimport Held
from streamtrack.filters.outlook cimport LongRun

cdef double INFINITY, NAN
cdef double BLOCK, LONG_GAP


@cython.final
@cython.no_gc
cdef class LearningFilter(Filter):
    cdef readonly Bank bank
    cdef readonly Held held
    cdef readonly LongRun long_run
    cdef readonly Cycles cycles
    cdef double walk_rate
    cdef bint screens_spikes, exact, drift_given, scale_given, learns_volatility
    cdef public double origin, known_variance, last, finest, quantum, discards, mean_change, mean_square, next_mix
    cdef public double fixed_age, fixed_total, fixed_error, fixed_variance
    cdef public bint warm, repeats, repeated

    cdef inline double unit(self) noexcept
    cdef int take(self, double y) except -1
    cdef void note_turns(self) noexcept
    cdef bint is_wild(self, double y) noexcept
    cdef void learn(self, double y) noexcept

    @cython.locals(i=Py_ssize_t, first=Py_ssize_t, spike=Py_ssize_t, from_start=bint, scale=double, slope=double)
    cdef void replay(self) noexcept
    cdef void forget(self) noexcept
    cdef void publish(self, double y) noexcept
    cdef double share(self) noexcept
    cdef double share_doubt(self) noexcept
    cdef double surprise(self) noexcept
    cdef double error(self) noexcept
    cdef double error_variance(self) noexcept
    cdef bint has_scale(self) noexcept
