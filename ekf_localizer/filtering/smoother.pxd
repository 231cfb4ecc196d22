import cython

from libc.stdint cimport int64_t

from ekf_localizer.filtering.algebra cimport add_both_ways, index, product

@cython.final
cdef class Smoother:
    cdef readonly double[::1] shown, expected
    cdef double[::1] _r
    cdef double[:, ::1] _n

    @cython.locals(r=double[::1], n=double[:, ::1], b=double[:, ::1], factor=double)
    cdef _carry_back(self, const double[:, ::1] leading, const double[::1] kept)

    @cython.locals(r=double[::1], n=double[:, ::1], error=double, variance=double)
    cpdef undo_transition(
        self, const double[:, ::1] leading, const double[::1] kept, const double[:, :] axes,
        const double[:, :] shares,
    )

    @cython.locals(spread=double[:, :], h="const double[:, :]", errors=double[::1])
    cpdef undo_update(self, innovation, information, gain, jacobian, const double[:, :] shares)

    @cython.locals(r=double[::1], n=double[:, ::1], size=index, factor=double)
    cpdef undo_growth(self, const double[:, :] jacobian, const double[:, :] shares)

    @cython.locals(r=double[::1], n=double[:, ::1])
    cpdef undo_selection(self, const int64_t[:] kept, index size)

    cdef inline void _weigh(self, const double[:, :] shares, index noise, double error, double variance)
