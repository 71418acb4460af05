cimport cython
from streamtrack.crossing.alarm cimport Alarm
from streamtrack.detector cimport Detector
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.screen cimport Screen
from streamtrack.rule cimport Rule

cdef double INFINITY, NAN


cdef class Tracker(Detector):
    cdef readonly Screen screen
    cdef public Filter filter
    cdef readonly Alarm alarm
    cdef public double started

    cdef int equip(self, Rule rule) except -1
    @cython.locals(belief=Belief)
    cdef double variance(self) except? -1

    @cython.locals(fresh=Tracker)
    cpdef object retuned(self, Tracker template)

    @cython.locals(fresh=Tracker)
    cpdef object spawn(self, object key=*)
