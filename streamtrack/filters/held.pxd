cimport cython

cdef double INFINITY
cdef Py_ssize_t RUN


@cython.final
@cython.no_gc
cdef class Held:
    cdef public double values[4]
    cdef public double ages[4]
    cdef public unsigned char count, waited

    cdef void add(self, double y, double age) noexcept
    cdef bint is_full(self) noexcept
    cdef void clear(self) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef void drop_oldest(self) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef double span(self, Py_ssize_t but) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef Py_ssize_t spike(self) noexcept
    cdef double middle_gap(self) noexcept
    cdef bint denies(self, double start, double age) noexcept
    @cython.locals(i=Py_ssize_t)
    cdef (double, double) line(self, double value, double age, Py_ssize_t first, Py_ssize_t but) noexcept
