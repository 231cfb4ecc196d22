import cython

from libc cimport math  # So the .py's calls of `math` are C's.
from libc.stdint cimport int64_t

ctypedef Py_ssize_t index

cdef index UNKNOWNS
cdef double inf, FAINT, PARALLEL

@cython.final
cdef class Pieces:
    cdef readonly double[:, ::1] rows
    cdef readonly double beams, stated
    cdef double[::1] _weights

    @cython.locals(
        rows=double[:, ::1], row=index, column=index, axis=index, trusted=double, speed=double,
        count=double, approach=double, miss=double, spread=double, variance=double, excess=double,
        trust=double,
    )
    cpdef weigh(
        self, const double[:, :] sums, const double[:] sensor, const double[:, :] doubt,
        double beam_error, double piece_error, double lenience,
    )

    @cython.locals(
        sums=double[:, ::1], rows=double[:, ::1], row=index, unknown=index, other=index,
        weighted=double,
    )
    cdef _normal_equations(self)

    @cython.locals(
        real=double, imaginary=double, size=double, row=index, x=double, y=double, weight=double,
        angle=double,
    )
    cdef _straighten(self)

@cython.locals(total=double, item=index, chosen=int64_t[::1], count=index, rate=double, place=double)
cpdef evenly(const double[:] weights, double most, double least_gap)

@cython.locals(gaps=double[::1], x=double, y=double, row=index)
cpdef gaps_before(const double[:, :] points, double longest)
