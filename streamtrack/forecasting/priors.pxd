cimport cython
from streamtrack.forecasting.history cimport Recent

cdef double FORESIGHT, FIRST_FORESIGHT, HALF_SEEN, TOWARD, STEADY_ONSET, CHANGING_ONSET, DOUBLING, ROUNDING
cdef double BEHIND, SURE, USUAL_SPREAD, SHORT_LIVED, FALLEN_BACK, INFINITY, TURN_SCATTER, PAST_TURN, TURN_SPREAD, FURTHER, UNTRODDEN, SETBACK_NOISE


@cython.locals(weight=double, mean=double, variance=double, drift=double, rate=double, drift_variance=double,
               covariance=double, slope_noise=double, growth=double, onset=double, total=double, law=object)
cpdef list with_wear(list components, double side, double room, double readings, double interval)

@cython.locals(weight=double, drift=double, drift_variance=double, covariance=double, slope_noise=double, law=object)
cpdef list with_long_run(list components, double usual, double trust, double plain)

@cython.locals(row=Py_ssize_t)
cpdef double lasting(Recent recent, double estimate, double slope, double noise, double side, double room) noexcept

@cython.locals(row=Py_ssize_t, toward=int, falling=bint, low=double, high=double, extreme=double, highest=double, lowest=double)
cpdef double turns_before(Recent recent, double estimate, double noise, double side, double room) noexcept
