import cython

from libc cimport math  # So the .py's calls of `math` are C's.

ctypedef (double, double, double) triple

cdef double tau

cpdef double wrapped(double angle) except? -1
cpdef triple scaled(triple motion, double factor)
cpdef double chord_ratio(double turn) except? -1
cpdef double chord_ratio_slope(double turn) except? -1
cpdef triple arc_end(triple start, triple motion)
cpdef triple arc_between(triple start, triple end)

@cython.final
cdef class Arc:
    cdef readonly triple end
    cdef double _dx, _dy, _cos, _sin, _stretch

    cpdef triple by_start(self, triple change)
    cpdef triple by_motion(self, triple change)
