cdef class Futures:
    cdef public double weight, pace

    cpdef double crossed_by(self, double duration) except -1
