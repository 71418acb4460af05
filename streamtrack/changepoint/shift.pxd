cimport cython
from streamtrack.changepoint.online cimport ChangeDetector


@cython.final
cdef class LossShift:
    cdef public ChangeDetector detector
    cdef public double learning_until
    cdef public bint warning
    cdef public object event
    cdef object mode
    cdef double grace
    cdef bint rises, falls

    @cython.locals(fired=bint)
    cpdef bint update(self, object x) except -1
    cdef inline bint matters(self, bint rise, double change_time) noexcept
