import cython

from libc cimport math

@cython.final
cdef class View:
    cdef readonly object observations, ranged, values, velocity, variances, was_parked
    cdef object _ends

    @cython.locals(
        ranges="const double[:]", bearings="const double[:]", points=double[:, ::1], x=double,
        y=double, yaw=double,
    )
    cpdef points(self, belief)
