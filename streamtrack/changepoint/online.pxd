cimport cython

from streamtrack.changepoint.evidence cimport Splits
from streamtrack.changepoint.trend cimport Trend
from streamtrack.detector cimport Detector

cdef Py_ssize_t WARM_UP
cdef double WILD, NO_ODDS

cdef double logistic(double x) noexcept


cdef class ChangeDetector(Detector):
    cdef readonly double false_alarm_every, threshold, relief
    cdef readonly Splits splits
    cdef readonly Trend trend
    cdef readonly bint drift
    cdef public bint warning, held_above
    cdef public double[10] held, held_times
    cdef public Py_ssize_t holding
    cdef public double spread, spikes, evidence
    cdef object found

    cdef bint step(self, double y, double t) except -1
    cdef object event(self, double y)
    cdef void record(self, double[:, ::1] trace, Py_ssize_t row) noexcept
    cdef void start_afresh(self) noexcept
    cdef void hold(self, double y, double t) noexcept

    @cython.locals(limit=double, x=double)
    cdef bint screen(self, double y, double t) except -1
    cdef int accept(self, double y, double t, double limit) except -1

    @cython.locals(i=Py_ssize_t, limit=double)
    cdef int warm_up(self) except -1

    @cython.locals(i=Py_ssize_t, middle=double, value=double)
    cdef int release(self, double limit) except -1


cdef class ShiryaevDetector(Detector):
    cdef readonly double before, after, sigma, hazard, confidence
    cdef public bint changed
    cdef public double log_odds, when, scatter

    cdef bint step(self, double y, double t) except -1
    cdef object event(self, double y)
    cdef void record(self, double[:, ::1] trace, Py_ssize_t row) noexcept
