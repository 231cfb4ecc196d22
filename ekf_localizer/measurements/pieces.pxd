import cython

from libc cimport math
from libc.stdint cimport int64_t

from ekf_localizer.arcs cimport triple, wrapped
from ekf_localizer.filtering.algebra cimport index, invert
from ekf_localizer.measurements.range_bearing cimport to_mid_sweep
from ekf_localizer.measurements.segments cimport Segments

cdef index UNKNOWNS, WEIGHT, MOST_ITERATIONS, MOST_BEAMS
cdef double inf, FAINT, PARALLEL, NARROWING, LENIENCE, SAME_SEGMENTS, USUAL_RANGE
cdef double[3] BASIN

@cython.final
cdef class Pieces:
    cdef readonly double beams, stated
    cdef double[:, ::1] _sums, _room, _rows
    cdef double[::1] _sensor, _step
    cdef double _beam_error, _piece_error

    @cython.locals(
        equations=double[:, ::1], tables=double[:, :, ::1], prior=double[:, ::1],
        doubt=double[:, ::1], posterior=double[:, ::1], least=double, is_narrow=bint, is_last=bint,
        moved=double, found=int64_t[::1],
    )
    cpdef settle(
        self, Segments segments, const double[:, :] beams, expected, const double[:, :] covariance,
        velocity, start,
    )

    @cython.locals(
        sums=double[:, ::1], rows=double[:, ::1], table=double[:, ::1], scatters=double[::1],
        knowns=double[::1], ratios=double[::1], count=index, beam=double, miss=double, known=double,
        scatter=double, middle=index,
    )
    cpdef tuple errors_shown(self)

    cdef _follow_step(self)

    @cython.locals(drift=double[3], pull=double[3], gain=double)
    cdef double _solve(
        self, const double[:, ::1] equations, double[:, ::1] prior, triple expected,
        double[:, ::1] posterior,
    ) except? -1

    @cython.locals(
        sums=double[:, ::1], rows=double[:, ::1], sensor=double[::1], trusted=double, speed=double,
        count=double, approach=double, miss=double, spread=double, variance=double, excess=double,
        trust=double, each=double, on_walls=double, stated=double,
    )
    cdef _weigh(self, double[:, ::1] doubt)

    @cython.locals(
        rows=double[:, ::1], sums=double[42], row=index, unknown=index, other=index,
        weighted=double,
    )
    cdef _sum_equations(self, double[:, ::1] equations)

    @cython.locals(
        real=double, imaginary=double, size=double, row=index, x=double, y=double, weight=double,
        angle=double,
    )
    cdef _straighten(self)

@cython.locals(
    chosen=int64_t[::1], thinned=int64_t[::1], weights=double[::1], count=index,
    beams=double[:, ::1], ranges="const double[:]", last=double, nearest=double, first=double,
    increment=double,
)
cpdef beams_of(scan, double scale, double bias, mount, ends)

@cython.locals(
    total=double, item=index, chosen=int64_t[::1], count=index, rate=double, place=index,
    reached=index,
)
cpdef evenly(const double[:] weights, double most, double least_gap)

@cython.locals(gaps=double[::1], x=double, y=double, row=index)
cpdef gaps_before(const double[:, :] points, double longest)
