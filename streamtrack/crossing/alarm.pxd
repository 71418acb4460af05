cimport cython
from streamtrack.crossing.lookout cimport Lookout
from streamtrack.crossing.passage cimport Passage
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.screen cimport Screen
from streamtrack.filters.window cimport Window
from streamtrack.forecasting.history cimport History
from streamtrack.rule cimport Rule

cdef int RECENT, LEAST_SUPPORT, LEAST_FOR_SLOPE, PATIENCE
cdef double INFINITY, NAN, YOUNG, GROWN, NEAR, UNTRAVELLED, SETTLED, SLIP, BRISK, CLEAR_JITTERS, CLEAR_CHANGES
cdef double CLEAR_DIGITS, COUNTS_CLUSTER


@cython.final
cdef class Alarm:
    cdef readonly Rule rule
    cdef Passage passage
    cdef Lookout lookout
    cdef public double mark
    cdef public short side, due_side, past
    cdef short cleared_side

    cdef void inherit(self, Alarm other, Filter source)
    cdef int standing_side(self) noexcept
    cdef double level(self, int side) noexcept
    cdef bint is_quiet(self, double value) noexcept
    cdef double quiet_limit(self, int side) noexcept
    @cython.locals(side=int, plain=bint, cleared=bint)
    cdef bint judge(self, Filter source, Screen screen, bint seen, double dt) except -1
    @cython.locals(side=int, window=Window, believed=bint, far=bint, strayed=bint)
    cdef bint heed_readings(self, Filter source, Screen screen) except -1
    cdef bint is_denied(self, Filter source, Screen screen, int side) except -1
    cdef bint is_ready(self, Filter source, Screen screen, bint seen) noexcept
    cdef void forget_passage(self) noexcept
    cdef void note_known_value(self, Filter source, double dt)
    @cython.locals(lookout=Lookout, warned=int, before=int)
    cdef bint judge_ahead(self, Filter source, Screen screen, History history, bint seen, double dt, bint quiet) except -1
    @cython.locals(side=int, rule=Rule, passage=Passage)
    cdef int crossing_side(self, Filter source, Screen screen) except -2
    @cython.locals(belief=Belief, counts=bint, few=bint, plain=bint)
    cdef double caution(self, Filter source, Screen screen, int side) except? -1
    cdef bint is_back(self, Filter source, Screen screen) except -1
    @cython.locals(window=Window)
    cdef double margin(self, Filter source, Screen screen) noexcept
    cdef double probability(self, Filter source, Screen screen) except? -1
