import cython

from libc cimport math

from ekf_localizer.arcs cimport wrapped
from ekf_localizer.filtering.algebra cimport index, invert, product, sandwich

cdef double[6] LARGEST_DISTORTION

@cython.locals(
    firm=double[:, ::1], doubt=double[:, ::1], slopes=double[:, ::1], root=double[:, :],
    pull="const double[:]", mean="const double[::1]", misses=double[::1], moved=double[6],
    piece=double, count=index, first=index, sweep=index,
)
cdef _fuse(belief, view, fit)

@cython.locals(rows=double[:, ::1], first=index)
cdef tuple _sensor_pose(belief, view)
