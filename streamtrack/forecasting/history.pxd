cimport cython
from streamtrack.filters.base cimport Filter
from streamtrack.filters.window cimport Window

cdef object ZERO
cdef double INFINITY, NAN, HOURLY, FINEST, ENDLESS
cdef Py_ssize_t PAGE, FIRST_ROWS, LIFE_BLOCKS, RECENT_BLOCKS, MEAN, HIGH, FORGOTTEN, MILESTONE, SHORT_CYCLE


cdef class Blocks:
    cdef object numbers
    cdef double* cells
    cdef readonly int size
    cdef int columns, limit, room

    @cython.locals(view=double[::1])
    cdef int hold(self, object numbers) except -1
    cdef Py_ssize_t append(self) except -1


@cython.final
cdef class Life(Blocks):
    cdef public double per_block, count, age_sum, reading_sum

    cdef inline int add(self, double age, double reading) except -1
    @cython.locals(row=Py_ssize_t)
    cdef int close(self) except -1
    @cython.locals(row=Py_ssize_t)
    cdef double variance(self) noexcept


@cython.final
cdef class Recent(Blocks):
    cdef public double start, width, count, reading_sum, low, high

    cdef void reopen(self) noexcept
    cdef inline double end(self) noexcept
    cdef inline void add(self, double reading, double estimate) noexcept
    cdef int close(self) except -1
    @cython.locals(row=Py_ssize_t, first=Py_ssize_t, second=Py_ssize_t)
    cdef void widen(self) noexcept
    @cython.locals(cell=Py_ssize_t)
    cdef void forget(self, Py_ssize_t rows) noexcept
    @cython.locals(row=Py_ssize_t)
    cdef double furthest(self, int side, Py_ssize_t rows) noexcept
    cdef inline double reach(self, Py_ssize_t row, int side) noexcept
    cdef double middle(self, Py_ssize_t row) noexcept
    @cython.locals(row=Py_ssize_t, lag=Py_ssize_t)
    cdef double short_cycle(self, Py_ssize_t column) noexcept


@cython.final
cdef class History:
    cdef readonly Life life
    cdef readonly Recent recent
    cdef public object patterns
    cdef Filter trend
    cdef readonly object seasons
    cdef readonly long long changes
    cdef public bint dated, milestone
    cdef public double interval, kept_until

    cpdef int add(self, double age, double reading, double estimate) except -1
    @cython.locals(i=int)
    cdef int catch_up(self, Window window, int count, Filter source) except -1
    cdef int advance(self, double age) except -1
    cdef bint should_widen(self) except -1


@cython.locals(i=int, history=History, gaps=list, first=double)
cpdef History history_from(Window window, Filter source, bint dated, object seasons)
