import cython

from libc cimport math  # So the .py's calls of `math` are C's.
from libc.stdint cimport uint8_t

ctypedef Py_ssize_t index

cdef double inf, pi, NO_RETURN, BLOCKED, WIDEST_FLICKER, EDGE_DOUBT, BLOOM, DULL_RIM
cdef index MARGIN, WIDEST_BEAM, MOST_FLICKERING_BEAMS

@cython.final
cdef class Curve:
    cdef const double[::1] _knots, _levels
    cdef index _knot
    cdef double lowest

    @cython.locals(near=double, far=double, rise=double)
    cdef double at(self, double distance) except? -1

cdef class Candidate:
    cdef readonly index first, last, count
    cdef readonly double distance, slope, least, greatest
    cdef readonly bint reflective, attached, torn

@cython.final
cdef class Beams:
    cdef readonly object scan
    cdef readonly double spacing, _jump, _line, _start, _increment
    cdef readonly double[::1] ranges, intensities, _bins
    cdef uint8_t[::1] _bright
    cdef index _count, _cut, _last_bin
    cdef bint _is_sparse

    @cython.locals(inner=uint8_t[::1], first=index, last=index, distance=double)
    cpdef on_surfaces(self, double least_width)
    @cython.locals(beam=index, first=index, last=index, is_thin=bint)
    cpdef find_reflectors(self, Curve threshold, double radius)
    @cython.locals(reach=double, found=list, first=index, last=index)
    cpdef list candidates(self)
    @cython.locals(offset=index, middle=double, turn=double, bearing=double)
    cdef (double, double) locate(self, index first, index last, double shift) except *
    @cython.locals(seen=Candidate, widest=double)
    cdef Candidate _describe(self, index first, index last)
    cdef double _half_angle(self, index count, bint reflective) except -1
    cdef bint _is_attached(self, index first, index last) except -1
    cdef bint _goes_on(self, index end, index outwards) except -1
    cdef double _slope(self, index end, index outwards) except -1
    cdef inline double _step(self, index beam, index outwards) except? -1
    @cython.locals(is_nearer=bint)
    cdef bint _is_hidden(self, index end, index outwards) except -1
    cdef bint _on_wall(self, index end, index outwards) except -1
    @cython.locals(inverse=double)
    cdef bint _is_in_line(self, index end, index stride) except -1
    @cython.locals(intensity=double)
    cdef inline bint _outshines(self, index beam, Curve threshold) except -1
    @cython.locals(beam=index, width=double, flickers=bint)
    cdef _light_patches(self, index lit, index last, Curve threshold)
    @cython.locals(limit=index)
    cdef inline index _run_end(self, index beam, index outwards) except -1
    @cython.locals(beam=index, left=double, right=double)
    cdef _mend_ranges(self)

cdef double _finite(double distance) except -1
@cython.locals(best=index, beam=index, farthest=double)
cdef index _farthest_pair(const double[:] ranges) except -1
@cython.locals(tally=int[13], previous=int, total=int, beam=int, count=int, gap=int, bins=double)
cdef double _usual_gap(const double[:] ranges) except -1
