cimport cython

cdef double INFINITY, NAN


@cython.final
cdef class Rule:
    cdef readonly object model
    cdef readonly double above, below, confidence, lead, clear
    cdef readonly bint rearm, clears
    cdef bint calibrated
    cdef double scale, bias, bias_drift
