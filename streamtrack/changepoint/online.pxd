cimport cython

from streamtrack.changepoint.evidence cimport Splits
from streamtrack.changepoint.trend cimport Trend
from streamtrack.detector cimport Detector
from streamtrack.filters.screen cimport patience
from streamtrack.filters.window cimport Line, Window

cdef int WARM_UP, SHORTEST_JUMP
cdef double JUMP_EVIDENCE, MEMORY, WILD, FIRST_WIDTH, OUTGROWN, DIGITS, SUDDEN, LEAST_PACE
cdef double WARNING_MARGIN, WARNING_SHARE, ALL_CLEAR, NINETY, NO_ODDS

cdef double logistic(double x) noexcept


cdef class ChangeDetector(Detector):
    cdef readonly double false_alarm_every, threshold, relief
    cdef readonly Splits splits
    cdef readonly Trend trend
    cdef readonly bint drift
    cdef public bint warning, held_above
    cdef readonly Window held
    cdef public double mean_move, least_limit, spikes, evidence
    cdef object found

    cdef bint step(self, double y, double t) except -1
    cdef object event(self, double y)
    cdef void record(self, double[:, ::1] trace, Py_ssize_t row) noexcept
    cdef void start_afresh(self) noexcept
    cdef void hold_limit(self, double limit) noexcept
    cdef bint suspects_rise(self) noexcept
    cdef double suspected_time(self) noexcept
    cdef bint suspects_held(self) noexcept

    @cython.locals(limit=double, x=double, seen=double, needed=int)
    @cython.final
    cdef inline bint screen(self, double y, double t) except -1
    @cython.final
    cdef inline int accept(self, double y, double t, double limit) except -1

    @cython.locals(i=int, limit=double, line=Line, believed=int, run=int)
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
