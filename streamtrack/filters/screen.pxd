cimport cython
from streamtrack.filters.base cimport Filter
from streamtrack.filters.window cimport Line, Window, gate

cdef int SIZE, RECENT, SHORTEST_BREAK, OUTVOTED, CODE_PATIENCE, MEMORY, CHANGE_MEMORY
cdef double SURELY_SOUND, SOUND_DIGITS, JERKY, JERKY_RANGE, UNDER_EVEN
cdef tuple SECOND_LOOKS
cdef double NAN, BREAK_EVIDENCE, AS_BEFORE, AGREEMENT, PRIOR_OUTLIERS, PRIOR_READINGS
cdef double QUIET, LOG_QUIET, QUIET_EVIDENCE, SOME_EVIDENCE, CLEARLY, QUIETER, LINGERING, COUNT_VARIANCE, LEAST_DEVIANCE, MOST_DOUBT, NEAR_DIGITS

cpdef int patience(double outliers, double readings, double evidence) except? -1
@cython.locals(total=int)
cdef int bits_set(int bits) noexcept


@cython.final
cdef class Screen:
    cdef readonly Window window
    cdef public double total, outliers, code, suspected_code, quiet_evidence, mean_change, mean_square
    cdef public short run, votes, since, seen
    cdef bint rejects

    @cython.locals(window=Window)
    cdef bint step(self, Filter source, double y, double age) except -1
    cdef double count_variance(self, double y, double rate) noexcept
    cdef bint is_plausible(self, Filter source, double y) noexcept
    @cython.locals(window=Window)
    cdef void accept(self, Filter source, double y, double least_variance) noexcept
    cdef void note_code(self, double outlier) noexcept
    @cython.locals(window=Window)
    cdef bint audit(self, Filter source, double before) except -1
    @cython.locals(window=Window, line=Line, size=int, wild=int, needed=int)
    cdef bint reject(self, Filter source, double y, double before) except -1
    cdef void hold(self, Filter source, double before) noexcept
    @cython.locals(line=Line, rejected=int)
    cdef bint start_up(self, Filter source, double before, bint anyway) except -1
    cdef void insist(self, Filter source)
    @cython.locals(i=int, bits=int)
    cdef int candidates(self, int size) noexcept
    @cython.locals(i=int, window=Window, line=Line)
    cdef Line fit(self, Filter source, int size)
    @cython.locals(window=Window, everything=int, change=int)
    cdef bint restart(self, Filter source, Line line, double before, bint continues) except -1
    cdef void skip_start_up(self, bint started) noexcept
    cdef bint is_young(self) noexcept
    @cython.locals(needed=int)
    cdef int patience(self) except? -1
    @cython.locals(window=Window)
    cdef bint is_clear_of(self, double value, double least_variance) noexcept
    cdef bint is_quieter(self, Filter source) noexcept
    cdef bint is_far_from(self, Filter source, double limit) noexcept
    cdef bint falls_short(self, Filter source, double limit, int side) noexcept
    @cython.locals(i=int, past=int, not_past=int, beyond=bint)
    cdef bint starts_past(self, double limit, int side, int fewest) noexcept
    cdef bint has_strayed(self, Filter source) noexcept
    cdef bint agree(self, Filter source, Line line, int needed) noexcept
    @cython.locals(rejected=int)
    cdef int support(self) noexcept
    @cython.locals(needed=int)
    cdef double doubt(self) except? -1
    cdef double jerkiness(self) noexcept
