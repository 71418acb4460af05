cimport cython
from streamtrack.filters.base cimport Belief, Filter
from streamtrack.forecasting.history cimport History
from streamtrack.forecasting.pattern cimport Pattern


cdef class TrendFilter(Filter):
    cdef Pattern pattern
    cdef double variance, drift, drift_variance, covariance

    cdef int catch_up(self, Filter source, History history) except -1


@cython.locals(trend=TrendFilter)
cpdef void follow(Filter source, History history)
