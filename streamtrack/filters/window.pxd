cimport cython

cdef enum:
    ROOM = 12

cdef int SIZE, RECENT, STAIRS, FLICKERS, FEW
cdef double INFINITY, GATE, FINE_STEP, SKIPPED_DIGITS, STALE_STEP, SMALL_COUNT, AROUND, PLAIN_SLOPE

cpdef double gate(double sample_size) noexcept


@cython.final
cdef class Window:
    cdef public double values[ROOM]
    cdef public double ages[ROOM]
    cdef public double resolution, last_step
    cdef public short count, equal_steps, flickers
    cdef public int rejected

    @cython.locals(i=int, value=double)
    cpdef void add(self, double y, double age) noexcept
    @cython.locals(i=int)
    cdef void find_resolution(self) noexcept
    cdef bint is_flickering(self) noexcept
    cdef bint has_last_digit(self) noexcept
    cdef bint is_fine(self, double step) noexcept
    @cython.locals(i=int)
    cdef double least_step(self) noexcept
    cdef double rounding_variance(self) noexcept
    cdef bint is_count(self, int i) noexcept
    cdef bint is_rejected(self, int i) noexcept
    @cython.locals(i=int, whole=int)
    cdef bint holds_counts(self, int count) noexcept
    cdef bint is_regular(self) noexcept
    @cython.locals(i=int, total=int)
    cdef int beyond(self, double value, int side, int count) noexcept
    @cython.locals(i=int)
    cdef double recent_mean(self) noexcept
    @cython.locals(i=int)
    cdef double recent_variance(self) noexcept
    cdef double excess(self, double value) noexcept
    @cython.locals(i=int)
    cdef inline double excess_over(self, double value, int count) noexcept
    @cython.locals(i=int)
    cdef double jitter(self) noexcept


@cython.final
cdef class Line:
    cdef Window window
    cdef double times[ROOM]
    cdef readonly int size, chosen, count
    cdef readonly double time, mean, time_squares, products, squares, slope
    cdef double least_variance, furthest
    cdef int inside

    cpdef bint has(self, int i) noexcept
    @cython.locals(i=int)
    cdef int oldest(self) noexcept
    @cython.locals(i=int)
    cpdef void choose(self, int chosen) noexcept
    cdef void take_in(self, int i) noexcept
    cdef bint is_sloped(self) noexcept
    cpdef double at(self, double time) noexcept
    cpdef double variance(self) noexcept
    cdef bint has_plain_slope(self) noexcept
    cdef double misfit(self, int i) noexcept
    @cython.locals(i=int, nearest=int)
    cpdef void fit_robustly(self, int candidates) noexcept
    @cython.locals(i=int, j=int, best=int, inside=int)
    cdef int tightest(self, int candidates, int majority) noexcept
    @cython.locals(i=int, inside=int, values=cython.p_double)
    cdef int within(self, int candidates, int through, double slope, double width, int majority) noexcept
    @cython.locals(i=int, values=cython.p_double)
    cdef bint runs_away(self) noexcept
