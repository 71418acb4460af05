cimport cython
from streamtrack.crossing.grid cimport Grid
from streamtrack.filters.base cimport Belief, Filter

cdef double FAR, SAFE_BRIDGE, LEAST_BRIDGED, NO_PAST


@cython.final
cdef class Passage:
    cdef public double alive
    cdef public Belief belief
    cdef public Grid grid
    cdef Belief before
    cdef double above, below
    cdef bint wiener, exact
    cdef int cells

    cdef int step(self, Filter source, double dt) except -1
    cdef inline bint is_far(self, double room_before, double room, double gain) noexcept
    cdef void restart(self) noexcept
