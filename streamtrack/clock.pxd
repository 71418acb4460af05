cimport cython
from cpython.datetime cimport datetime

cdef long long DAYS_BEFORE_1970
cdef object DATETIME64_TYPE

@cython.locals(year=cython.longlong, month=cython.longlong, days=cython.longlong, seconds=cython.longlong)
cdef long long microseconds(datetime t) noexcept

@cython.locals(whole=cython.longlong)
cpdef tuple read_time(object t, object likely=*)
