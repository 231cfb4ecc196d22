import cython

from libc cimport math
from libc.stdint cimport int64_t

cdef double CELL, FAR
cdef int64_t X_STRIDE, Y_STRIDE

@cython.final
cdef class Segments:
    cdef const double[:, ::1] _table
    cdef const int64_t[::1] _pieces, _starts, _members
    cdef int64_t[::1] _rows
    cdef int64_t _mask
    cdef double _miss

    @cython.locals(
        sums=double[:, ::1], count=Py_ssize_t, beam=Py_ssize_t, segment=Py_ssize_t,
        piece=Py_ssize_t, row=Py_ssize_t, c=double, s=double, dx=double, dy=double, nx=double,
        ny=double, miss=double, by_yaw=double, depth=double, spread=double, weight=double,
        side=double, by_time=double,
    )
    cpdef sum_up(
        self, const double[:, :] beams, const double[:] sensor, const double[:, :] doubt,
        double variance,
    )

    @cython.locals(
        verdicts=double[::1], beam=Py_ssize_t, segment=Py_ssize_t, c=double, s=double, dx=double,
        dy=double, spread=double,
    )
    cpdef judge(self, const double[:, :] beams, const double[:] sensor, double variance, double slack)

    @cython.locals(
        found=int64_t[:, ::1], count=Py_ssize_t, segment=Py_ssize_t, column=int, row=int,
        half=double, x=double, y=double, east=double, north=double,
    )
    cdef tuple _places(self)

    @cython.locals(column=int64_t, row=int64_t)
    cdef Py_ssize_t _bucket(self, double x, double y)

    @cython.locals(
        bucket=Py_ssize_t, best=Py_ssize_t, member=Py_ssize_t, segment=Py_ssize_t, ux=double,
        uy=double, px=double, py=double, along=double, across=double, beyond=double, miss=double,
        least=double,
    )
    cdef Py_ssize_t _nearest(self, double x, double y, double dx, double dy)

    @cython.locals(
        length=double, step=Py_ssize_t, travelled=double, bucket=Py_ssize_t, member=Py_ssize_t,
        segment=Py_ssize_t, ux=double, uy=double, squareness=double, px=double, py=double,
        distance=double, along=double, depth=double,
    )
    cdef bint _passes(self, double x, double y, double dx, double dy, double slack) except -1
