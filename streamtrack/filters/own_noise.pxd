cimport cython
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.filters.screen cimport Screen
from streamtrack.filters.window cimport gate

cdef int WINDOW, FEWEST_TO_JUDGE

@cython.locals(belief=Belief, before=double, off=double, reach=double, started=bint)
cpdef bint step_with_noise(Screen screen, Filter source, double y, double age, double variance) except -1
