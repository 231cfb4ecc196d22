import cython

from libc cimport math  # So the .py's calls of `math` are C's.
from ekf_localizer.detection.beams cimport Beams, Candidate, Curve, index

cdef double LARGEST_UNSIZED_RADIUS, USUAL_REFLECTOR, LEAST_PLAY, AIM_DOUBT, TORN_DOUBT, MEAN_DEPTH
cdef double MIXED_PIXEL_SIGMAS, OUT_OF_ROUND, MISFIT_PER_BEAM, MISFIT_MARGIN, RANGE_PER_RADIUS

@cython.final
cdef class Sizes:
    cdef readonly double largest, largest_known
    cdef bint some_unknown
    cdef double[::1] _known
    cdef index _count

    @cython.locals(above=index, smaller=double, larger=double)
    cdef double likeliest(self, double measured) except -1
    cpdef list select(self, list candidates)
    @cython.locals(above=index)
    cpdef bint allow(self, Candidate seen) except -1
    @cython.locals(low=index, high=index, middle=index)
    cdef index _count_below(self, double size) except -1

@cython.final
cdef class Fit:
    cdef readonly Candidate seen
    cdef readonly double misfit
    cdef bint is_landmark
    cdef double radius, range, shift, range_variance, shift_variance, range_per_radius, _deepest
    cdef index _used

    @cython.locals(
        shifts=double[5], depths=double[5], misfits=double[5], trial=index, surface=double,
        best=double, odds=double, total=double, depth=double, depth_squared=double, shift=double,
        shift_squared=double, allowance=double,
    )
    cdef place(self, Beams beams, Candidate seen, double radius, double doubt, double noise)
    @cython.locals(nearest=double, total=double, beam=index)
    cdef double _leave_out_mixed_pixels(self, Beams beams, double noise) except -1
    @cython.locals(
        middle=double, total=double, squares=double, beam=index, distance=double, angle=double,
        ahead=double, aside=double, depth=double,
    )
    cdef (double, double) _try(self, Beams beams, double shift, double surface) except *

cdef class Shapes:
    cdef readonly Sizes all, poles, strips, plain, _shiny
    cdef readonly bint expects_reflectors, _is_mixed, _may_be_flat, _stay_unsized
    cdef readonly double whole_reflector_radius

    @cython.locals(
        poles=Sizes, fit=Fit, gap=double, radius=double, size=double, slope=double, width=double,
        doubt=double, tear=double,
    )
    cdef Fit _fit(self, Beams beams, Candidate seen, double noise, bint contrast)
    @cython.locals(seen=Candidate)
    cpdef list fit(self, Beams beams, list chosen, Curve noise, bint contrast)

@cython.locals(rows=double[:, ::1], pairs=double[:, :, ::1], at=index, fit=Fit)
cpdef to_observations(Beams beams, list fits)
