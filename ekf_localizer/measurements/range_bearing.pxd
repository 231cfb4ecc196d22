import cython

from libc.stdint cimport int64_t

# Not cimported: Cython 0.29 lets the .py import a name again only if it is cpdef.
cdef extern from "math.h":
    cpdef double atan2(double a, double b)  # As in hypot: 0.29 fails on other names.
    cpdef double cos(double x)
    cpdef double floor(double x)
    cpdef double hypot(double a, double b)
    cpdef double sin(double x)

cdef double pi

@cython.locals(
    placed=double[:, ::1], row=Py_ssize_t, offset=double, first=double, last=double,
    half_turn=double, c=double, s=double, x=double, y=double, ahead=double, left=double,
)
cpdef deskew(
    const double[:] ranges, const double[:] bearings, const double[:] offsets,
    const double[:] mount, const double[:, :] ends,
)

@cython.locals(
    residuals=double[:, ::1], jacobians=double[:, :, ::1], view="const double[:]",
    row=Py_ssize_t, part=int, c=double, s=double, mount_x=double, mount_y=double, dx=double,
    dy=double, ahead=double, left=double, distance=double, scale=double, delay=double, miss=double,
    by_ahead=double, by_left=double, by_turn=double, by_time=double,
)
cpdef compare(
    const double[:, :] measured, const double[:] offsets, const double[:, :] points,
    const int64_t[:] looks, const double[:, :] viewpoints,
)
