import cython

from libc cimport math  # So the .py's calls of `math` are C's.
from libc.stdint cimport int64_t, uint8_t

ctypedef Py_ssize_t index

cdef double TAU, STRETCH, REACH, SLACK, GRAZING
cdef int NOT_SEEN, HIT, PASSED, VOID, HIDDEN

@cython.final
cdef class _Rays:
    cdef double complex[:] _origins, _directions, _ends
    cdef const double[:] _ranges
    cdef double complex _base
    cdef double _farthest, _increment
    cdef index _west

    @cython.locals(each=int64_t[::1], at=index, is_hit=bint)
    cpdef judge(self, double complex[:] middles, double complex[:] steps, uint8_t[:] one_sided)
    @cython.locals(count=index, end=index)
    cdef bint _has_end_near(self, double complex middle) except -1
    @cython.locals(beam=index, squareness=double, distance=double, reached=double, depth=double,
                   into_stretch=cython.doublecomplex, start=cython.doublecomplex,
                   heading=cython.doublecomplex)
    cdef int _aim(self, double complex middle, double complex step, bint one_sided) except -1
    @cython.locals(last=index, spacing=double, aim=cython.doublecomplex, angle=double)
    cdef index _beam_towards(self, double complex point) except -1

cdef bint _is_within(double complex offset, double radius) except -1
