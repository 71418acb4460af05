cimport cython
from streamtrack.crossing.alarm cimport Alarm
from streamtrack.detector cimport Detector
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.screen cimport Screen
from streamtrack.forecasting.history cimport History
from streamtrack.rule cimport Rule

cdef double INFINITY, NAN
cdef int WINDOW


cdef class Tracker(Detector):
    cdef readonly Screen screen
    cdef public Filter filter
    cdef readonly History history
    cdef readonly Alarm alarm
    cdef public double started

    @cython.final
    cdef inline double calibrate(self, double y, double t) noexcept
    cdef int equip(self, Rule rule) except -1
    @cython.final
    cdef bint learn(self, double y, double t, double variance=*) except -1
    @cython.final
    cdef bint judge(self, double y, double t, bint restarted) except -1
    @cython.final
    cdef inline bint is_quiet(self, double estimate, double y) noexcept
    @cython.final
    cdef inline Filter watched(self)
    cdef int follow_trend(self) except -1
    @cython.final
    cdef inline Screen watched_screen(self)
    @cython.locals(belief=Belief)
    cdef double variance(self) except? -1

    @cython.locals(fresh=Tracker)
    cpdef object retuned(self, Tracker template)

    @cython.locals(fresh=Tracker)
    cpdef object spawn(self, object key=*)
