import cython

from libc cimport math
from libc.stdint cimport int64_t

cdef double CELL, PER_METRE, FAR
cdef int64_t X_STRIDE, Y_STRIDE

@cython.final
cdef class Segments:
    cdef const double[:, ::1] _table
    cdef const int64_t[::1] _pieces, _starts, _members
    cdef int64_t[::1] _rows
    cdef int64_t _mask

    @cython.locals(found=int64_t[::1], beam=Py_ssize_t, c=double, s=double, dx=double, dy=double)
    cpdef find(self, const double[:, :] beams, const double[:] sensor)

    @cython.locals(
        sums=double[:, ::1], count=Py_ssize_t, beam=Py_ssize_t, segment=Py_ssize_t,
        piece=Py_ssize_t, row=Py_ssize_t, c=double, s=double, dx=double, dy=double, nx=double,
        ny=double, miss=double, by_yaw=double, depth=double, spread=double, weight=double,
        side=double, by_time=double, x=double, y=double, stated=double, table="const double[:, ::1]",
    )
    cpdef sum_up(
        self, const double[:, :] beams, const int64_t[::1] found, const double[::1] sensor,
        const double[:, ::1] doubt, double variance,
    )

    @cython.locals(
        verdicts=double[::1], found=int64_t[::1], beam=Py_ssize_t, c=double, s=double, dx=double,
        dy=double, spread=double, square=double,
    )
    cpdef judge(self, const double[:, :] beams, const double[:] sensor, double variance, double slack)

    @cython.locals(
        found=int64_t[:, ::1], count=Py_ssize_t, segment=Py_ssize_t, column=int, row=int,
        half=double, x=double, y=double, east=double, north=double,
    )
    cdef tuple _places(self)

    @cython.locals(column=int64_t, row=int64_t)
    cdef Py_ssize_t _bucket(self, double x, double y) except -1

    @cython.locals(
        bucket=Py_ssize_t, best=Py_ssize_t, member=Py_ssize_t, segment=Py_ssize_t, ux=double,
        uy=double, square=double, least=double, is_hidden=bint,
    )
    cdef Py_ssize_t _nearest(self, double x, double y, double dx, double dy) except -2

    @cython.locals(ux=double, uy=double, length=double, along=double, across=double, beyond=double)
    cdef inline double _squared_gap(self, Py_ssize_t segment, double x, double y) except? -1

    @cython.locals(
        length=double, step=Py_ssize_t, travelled=double, bucket=Py_ssize_t, member=Py_ssize_t,
        segment=Py_ssize_t, ux=double, uy=double, squareness=double, px=double, py=double,
        distance=double, along=double, side=double, span=double, crosses=bint, is_seen=bint,
    )
    cdef bint _passes(self, double x, double y, double dx, double dy, double slack) except -1
