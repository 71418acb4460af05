cimport cython

cdef double INFINITY


@cython.final
@cython.no_gc
cdef class Cycles:
    cdef public double heading, extreme, extreme_age, high, high_age, low, peaks, period, drift, scatter

    cdef void restart(self) noexcept
    cdef double setback(self, double level, double age) noexcept
    cdef double last_turn(self) noexcept
    cdef void turn(self, double level, double age) noexcept
    cdef double edge(self, double side, double age) noexcept
    cdef double trust(self, double level, double age) noexcept
    cdef double drift_variance(self) noexcept
    cdef double sure_drift(self) noexcept
    cdef list bound(self, list components, double origin, double level, double age, double above, double below)
