cimport cython
from streamtrack.filters.base cimport Belief

cdef double INFINITY
cdef double SPAN, OVERSHOOT, NARROW, STILL, TAIL, BLUR_A_NODE, MOST_LEAN, LEAST_VARIANCE, FLAT
cdef double LEAST_EXPONENT, MOST_EXPONENT, MOST_SHIFT
cdef Py_ssize_t MOST_STRIDE, MOST_REACH

@cython.locals(index=Py_ssize_t)
cdef Py_ssize_t whole(double value, Py_ssize_t least, Py_ssize_t most) noexcept
cdef double cubic(double a, double b, double c, double d, double f) noexcept


@cython.final
cdef class Grid:
    cdef readonly Py_ssize_t size
    cdef public bint tilted
    cdef double width
    cdef double alive[256]
    cdef double tilt[256]
    cdef double normal[256]
    cdef double padded[576]
    cdef double smooth[264]
    cdef double smooth_tilt[264]
    cdef double smooth_curve[264]
    cdef double next_alive[264]
    cdef double next_tilt[264]
    cdef double mixed[264]
    cdef double mixed_tilt[264]
    cdef double offset, pull, blur, per_node, last_position
    cdef Py_ssize_t stride, nodes

    @cython.locals(i=Py_ssize_t)
    cdef void fill(self, double value) noexcept
    cdef inline double centre(self, Py_ssize_t i) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef void carry(self, Belief old, Belief new, double moved, double hidden_gain, double error_gain) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef void carry_tilt(self, double mean, double slope, double to_z, double to_xi, double shared) noexcept

    @cython.locals(i=Py_ssize_t, phase=Py_ssize_t, stride=Py_ssize_t)
    cdef void spread(self, double* source, double* target, double least) noexcept

    @cython.locals(i=Py_ssize_t, tap=Py_ssize_t, reach=Py_ssize_t, first=Py_ssize_t, stride=Py_ssize_t, nodes=Py_ssize_t, size=Py_ssize_t)
    cdef void convolve(self, double* source, double* target) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef inline double at(self, double* values, double z) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef void bridge(self, Belief old, Belief new, double level, Py_ssize_t side, double gain) noexcept

    @cython.locals(i=Py_ssize_t, inside=Py_ssize_t, edge=Py_ssize_t, cell=Py_ssize_t)
    cdef void cut(self, Belief new, double level, Py_ssize_t side, double unseen) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef double mass(self) noexcept

    @cython.locals(i=Py_ssize_t)
    cdef bint is_flat(self) noexcept

    @cython.locals(i=Py_ssize_t)
    cpdef double share_between(self, double low, double high)
