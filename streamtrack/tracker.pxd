cimport cython
from streamtrack.crossing.forecast cimport Forecast
from streamtrack.crossing.passage cimport Passage
from streamtrack.detector cimport Detector
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.rule cimport Rule

cdef double INFINITY, NAN
cdef int PATIENCE


cdef class Tracker(Detector):
    cdef readonly Rule rule
    cdef readonly Filter filter
    cdef Passage passage
    cdef public double started, quiet_low, quiet_high, alarm_mark
    cdef public int alarm_side, due_side, past
    cdef int cleared_side

    cdef int equip(self, Rule rule) except -1
    cdef bint judge(self, double dt) except -1
    cdef int crossing_side(self) except -2
    cdef bint is_back(self) except -1
    cdef inline double reach(self, int side) noexcept
    cdef void mark_quiet(self) noexcept
    cdef void note_known_value(self) noexcept
    cdef Belief belief(self)
    cdef Forecast outlook(self)

    @cython.locals(fresh=Tracker)
    cpdef object retuned(self, Tracker template)

    @cython.locals(fresh=Tracker)
    cpdef object spawn(self, object key=*)
