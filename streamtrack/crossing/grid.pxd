cimport cython
from streamtrack.filters.base cimport Belief

cdef double SPAN, OVERSHOOT


@cython.final
cdef class Grid:
    cdef public int size
    cdef public bint tilted
    cdef double width
    cdef double alive[256]
    cdef double tilt[256]
    cdef double normal[256]
    cdef double padded[576]
    cdef double smooth[264]
    cdef double smooth_tilt[264]
    cdef double mixed[264]
    cdef double mixed_tilt[264]
    cdef double offset, pull, blur, per_node, last_position
    cdef int stride, nodes

    @cython.locals(i=int)
    cdef void fill(self, double value) noexcept
    cdef inline double centre(self, int i) noexcept

    @cython.locals(i=int)
    cdef void carry(self, Belief old, Belief new, double moved, double hidden_gain, double error_gain) noexcept

    @cython.locals(i=int)
    cdef void carry_tilt(self, double mean, double slope, double with_old, double with_new, double kept) noexcept

    @cython.locals(i=int, tap=int, reach=int, first=int, stride=int, nodes=int, size=int)
    cdef void convolve(self, double* source, double* target) noexcept

    @cython.locals(i=int)
    cdef inline double at(self, double* values, double z) noexcept

    @cython.locals(i=int)
    cdef void bridge(self, Belief old, Belief new, double level, int side, double gain) noexcept

    @cython.locals(i=int, inside=int, edge=int, cell=int)
    cdef void cut(self, Belief new, double level, int side, double unseen) noexcept

    @cython.locals(i=int)
    cdef double mass(self) noexcept

    @cython.locals(i=int)
    cdef bint is_flat(self) noexcept

    @cython.locals(i=int)
    cpdef double share_between(self, double low, double high)
