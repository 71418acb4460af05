# Every commit runs `dump` over each field of each key that has changed, and Spark also `split` and `load`.
cimport cython

@cython.locals(at=Py_ssize_t, size=Py_ssize_t, total=Py_ssize_t)
cpdef dict split(object lengths, object numbers)
