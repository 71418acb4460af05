cimport cython
from streamtrack.crossing.passage cimport Passage
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.screen cimport Screen
from streamtrack.forecasting.history cimport History
from streamtrack.rule cimport Rule

cdef double INFINITY, ONSET, MOSTLY_ALIVE, MARGIN

@cython.locals(belief=Belief)
cpdef double least_time_left(Rule rule, Filter source, Screen screen, History history, Passage passage) except? -1
cdef double time_to(double room, int side, Filter source, History history) noexcept
cdef double travel(double room, double speed, double growth) noexcept
