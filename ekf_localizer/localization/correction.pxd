import cython

from libc.stdint cimport int64_t

from ekf_localizer.arcs cimport wrapped
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState
from ekf_localizer.filtering.innovation cimport Innovation
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.view cimport View, first_level

cdef index YAW
cdef double[:, ::1] JOLTS

@cython.final
cdef class Matched:
    cdef object rows, depths, positions
    cdef list places

@cython.locals(
    distortions=int64_t[::1], misses=double[::1], rows=double[:, ::1], mean=double[::1],
    innovation=Innovation,
)
cpdef tuple correct(Belief belief, View view, Matched matched)

@cython.locals(
    state=BlockState, rows=double[:, ::1], slopes=double[:, :, ::1], places=int64_t[::1],
    points=double[:, ::1], sensor=index, latency=index,
)
cpdef tuple measurement_model(Belief belief, View view, Matched matched)

@cython.locals(innovation=Innovation, before=double[::1])
cpdef tuple update(Belief belief, residuals, jacobian, shares, index outliers=*)

cpdef forget(Belief belief, blocks)

@cython.locals(in_view=dict)
cpdef see(Belief belief, blocks)

@cython.locals(
    factors="const double[::1]", nominal="const double[:, :, ::1]", shares=double[:, ::1],
    first=index, variance=double,
)
cdef _shares(Belief belief, View view, const int64_t[:] rows, levels)

@cython.locals(noise=double[:, ::1])
cdef _noise(const double[:, :] shares)

@cython.locals(
    state=BlockState, states=int64_t[::1], shares=double[:, ::1], stationary=double[:, ::1],
    factors="const double[::1]",
)
cdef _track_distortions(Belief belief, View view, Matched matched)

@cython.locals(usual_range=double, total=double)
cdef _note_common_error(Belief belief, double[:, ::1] shares, list ranges)

@cython.locals(lever=double[::1], mean="const double[::1]", x=index)
cdef _turning_lever(BlockState state, const double[::1] before)
