import cython

from libc.stdint cimport int64_t

from ekf_localizer.filtering.algebra cimport add_dense_product, add_product, assign, index, symmetrize
from ekf_localizer.filtering.innovation cimport Innovation

@cython.final
cdef class Smoother:
    cdef double[::1] r, shown, expected
    cdef double[:, ::1] n

    cdef inline void weigh(
        self, const double[:, :] shares, index first, index noise, double error, double variance
    )

cdef class Step:
    cdef readonly index size

    cdef undo(self, Smoother smoother)

@cython.locals(step=Step, smoother=Smoother)
cpdef tuple weigh_levels(steps, index levels)

cdef class Transition(Step):
    cdef readonly double[:, ::1] leading, shares
    cdef readonly double[:, :] axes
    cdef readonly double[::1] kept, variances

    cdef _lay_out(self, double[:, ::1] table, index count)

    @cython.locals(
        leading=double[:, ::1], kept=double[::1], new=double[:, ::1], rows=double[:, ::1],
        factor=double, total=double,
    )
    cpdef carried(self, const double[:, ::1] old)

    @cython.locals(r=double[::1], n=double[:, ::1], axes=double[:, :], error=double, variance=double)
    cdef undo(self, Smoother smoother)

    @cython.locals(leading=double[:, ::1], kept=double[::1], b=double[:, ::1], factor=double)
    cdef _carry_back(self, double[::1] r, double[:, ::1] n)

cdef class Update(Step):
    cdef double[::1] _pulls
    cdef double[:, ::1] _information, _jacobian, _gain
    cdef const double[:, :] _shares

    cdef _take(self, Innovation innovation)

    @cython.locals(
        gain=double[:, ::1], h=double[:, ::1], gain_n=double[:, ::1], turned=double[:, ::1],
        c=double[:, ::1], r=double[::1], error=double, count=index,
    )
    cdef undo(self, Smoother smoother)

cdef class Growth(Step):
    cdef index _old
    cdef object _jacobian
    cdef const double[:, :] _shares

    cdef undo(self, Smoother smoother)

cdef class Selection(Step):
    cdef index _old
    cdef const int64_t[:] _kept

    @cython.locals(kept="const int64_t[:]", r=double[::1], n=double[:, ::1])
    cdef undo(self, Smoother smoother)
