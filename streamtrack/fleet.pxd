cimport cython
from streamtrack.detector cimport Detector


cdef class Fleet:
    cdef readonly Detector template
    cdef readonly dict templates
    cdef readonly dict detectors
    cdef public Py_ssize_t max_keys

    cdef Detector recruit(self, object key, Py_ssize_t waiting)

    @cython.locals(detector=Detector)
    cpdef object update(self, object key, object y, object t=*)

    @cython.locals(i=Py_ssize_t, code=Py_ssize_t, detector=Detector, members=list, recruits=dict, latest=double[::1],
                   timed=bint)
    cdef list enlist(self, const int[:] codes, object names, const double[:] ts, object clock)

    @cython.locals(i=Py_ssize_t, detector=Detector, events=list, timed=bint, tracing=bint)
    cdef list run(self, list members, const int[:] codes, const double[:] ys, const double[:] ts, double[:, ::1] trace)
