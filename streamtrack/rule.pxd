cimport cython

cdef double INFINITY, NAN


@cython.final
cdef class Rule:
    cdef readonly object model, filter_model, wear
    cdef int directions
    cdef readonly double above, below, confidence, lead, clear
    cdef readonly bint rearm, clears, trend, has_sensors, calibrated
    cdef bint steps, learns
    cdef double scale, bias, bias_drift, first_cycle
