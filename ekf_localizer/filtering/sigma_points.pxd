import cython

from libc cimport math

from ekf_localizer.arcs cimport wrapped
from ekf_localizer.filtering.algebra cimport index

cdef double GAUSSIAN_KURTOSIS

@cython.final
cdef class SigmaPoints:
    cdef readonly object points
    cdef double[:, ::1] _root
    cdef double _spread

    @cython.locals(size=index, points=double[:, ::1], root=double[:, ::1], reach=double, rest=double)
    cdef _place(self, const double[:] mean, const double[:, :] covariance)

    @cython.locals(
        root=double[:, ::1], mean=double[::1], slope=double[:, ::1], scatter=double[:, ::1],
        bends=double[:, ::1], count=index, size=index, row=index, column=index, inner=index,
        other=index, is_angle=bint, spread=double, shift=double, ahead=double, behind=double,
        rise=double, total=double, error=double,
    )
    cpdef tuple regress(self, const double[:, :] outputs, tuple angles)
