cimport cython

cdef double INFINITY, LEAP, WILD_STEPS, WILD_DATED_STEPS, YEAR
cdef Py_ssize_t LATEST, STEP, HELD, FIRST, SECOND, WIDTH
cdef signed char KEPT, LATE, WILD


@cython.final
cdef class Gate:
    cdef dict slots
    cdef list names
    cdef double[:, ::1] table
    cdef object clock
    cdef bint dated, keyed, has_reference, has_rows
    cdef double[:, ::1] output
    cdef int[::1] codes
    cdef signed char[::1] verdicts
    cdef Py_ssize_t written
    cdef int code

    @cython.locals(slot=Py_ssize_t, field=Py_ssize_t)
    cdef Py_ssize_t slot_of(self, object key) except -1

    @cython.locals(i=Py_ssize_t)
    cdef int run(self, object names, Py_ssize_t[::1] slots, const int[::1] codes, const double[::1] ts,
                 const double[::1] ys, const double[::1] references, const double[::1] rows) except -1

    cdef void offer(self, Py_ssize_t slot, double t, double y, double reference, double row) noexcept
    cdef bint may_be_unset_clock(self, Py_ssize_t slot, double t) noexcept
    cdef void choose(self, Py_ssize_t slot, double t) noexcept
    cdef void conclude(self, Py_ssize_t slot, bint ended) noexcept
    cdef bint is_plausible(self, Py_ssize_t slot) noexcept
    cdef list waiting(self, double until)
    cdef conclude_all(self, list waiting, bint ended)
    cdef bint is_wild(self, Py_ssize_t slot, double leap) noexcept
    cdef void advance(self, Py_ssize_t slot, double t) noexcept
    cdef void hold(self, Py_ssize_t slot, Py_ssize_t at, double t, double y, double reference, double row) noexcept

    @cython.locals(field=Py_ssize_t)
    cdef void decide_first(self, Py_ssize_t slot, signed char verdict) noexcept
    cdef void refuse_second(self, Py_ssize_t slot) noexcept
    cdef void emit_held(self, Py_ssize_t slot, Py_ssize_t at, signed char verdict) noexcept
    cdef void emit(self, signed char verdict, double t, double y, double reference, double row) noexcept
    cdef open_output(self, Py_ssize_t room)
    cdef close_output(self, object names)
