cimport cython
from streamtrack.forecasting.futures cimport Futures
from streamtrack.rule cimport Rule


cdef class Wear(Futures):
    cdef list members
    cdef bint of_health
    cdef double age, spread, each
    cdef double[::1] logs

    @cython.locals(i=Py_ssize_t, total=double, place=double)
    cpdef double crossed_by(self, double duration) except -1


cdef bint is_health(Rule rule) noexcept
