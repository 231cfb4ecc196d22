import cython

from libc.stdint cimport int64_t

from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState

@cython.final
cdef class Matched:
    cdef object rows, depths, positions
    cdef list places

@cython.locals(
    distortions=int64_t[::1], misses=double[::1], rows=double[:, ::1], mean="const double[::1]"
)
cpdef tuple correct(belief, view, Matched matched)

@cython.locals(
    state=BlockState, rows=double[:, ::1], slopes=double[:, :, ::1], at_place=int64_t[::1],
    latency=index,
)
cpdef tuple measurement_model(belief, view, Matched matched)

@cython.locals(in_view=dict)
cpdef see(belief, blocks)

@cython.locals(
    factors="const double[::1]", nominal="const double[:, :, ::1]", shares=double[:, ::1],
    first=index, variance=double,
)
cdef _shares(BlockState state, view, const int64_t[:] rows, levels)

@cython.locals(noise=double[:, ::1])
cdef _noise(const double[:, :] shares)

@cython.locals(
    state=BlockState, states=int64_t[::1], shares=double[:, ::1], stationary=double[:, ::1],
    factors="const double[::1]",
)
cdef _track_distortions(belief, view, Matched matched)

@cython.locals(usual_range=double, total=double)
cdef _note_common_error(belief, double[:, ::1] shares, list ranges)

@cython.locals(lever=double[::1], mean="const double[::1]", x=index)
cdef _turning_lever(BlockState state, const double[::1] before)
