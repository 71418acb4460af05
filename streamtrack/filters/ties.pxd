cimport cython

cdef double NAN, MEMORY, USUAL, MANY, REPEATS, YOUNG_REPEATS


@cython.final
cdef class Ties:
    cdef public double ticks, rows, mean_rows, last, last_age, pairs, within, across

    cdef void count(self, double gap) noexcept
    cdef void note(self, double y, double age) noexcept
    cdef double spacing(self, double interval) noexcept
    cdef double spread(self, double gap, double interval) noexcept
