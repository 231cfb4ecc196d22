import cython

from libc cimport math
from libc.stdint cimport int64_t, uint8_t

from ekf_localizer.arcs cimport wrapped

cdef double pi

cdef int64_t FULL

@cython.final
cdef class BranchAndBound:
    cdef const uint8_t[::1] _cells
    cdef const int64_t[:, ::1] _layout
    cdef const double[:, ::1] _points
    cdef double _turn, _apart, _turn_apart, _share
    cdef readonly double[:, ::1] poses
    cdef public double floor
    cdef readonly int64_t work

    @cython.locals(root=Py_ssize_t)
    cpdef Py_ssize_t descend(
        self, const double[:, :] roots, int level, Py_ssize_t first, int64_t work
    ) except -1

    @cython.locals(
        scores=double[4], step=double, heading=double, east=double, north=double, side=int,
        corner=int,
    )
    cdef void _expand(self, double x, double y, double yaw, int level) except *

    @cython.locals(
        start=int64_t, width=int64_t, apart=int64_t, east_edge=double, north_edge=double,
        count=Py_ssize_t, scale=double, c=double, s=double, sums=int64_t[4], needed=int64_t,
        point=Py_ssize_t, east=double, north=double, column=int64_t, row=int64_t, cell=int64_t,
        corner=int,
    )
    cdef void _score(self, double x, double y, double yaw, int level, double *scores) except *

    @cython.locals(place=Py_ssize_t, row=Py_ssize_t, lowest=double, gap=double, turned=double)
    cdef void _keep(self, double x, double y, double yaw, double score) except *
