import cython

from libc cimport math

from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState

cdef double WORST_SQUARE, LEAST_SHOWN

@cython.locals(
    state=BlockState, mean="const double[::1]", priors="const double[::1]",
    covariance="const double[:, ::1]", variance=double, squares=double, freedom=double,
    share=double, shown=double, all_squares=double, evidence=double, age=index, at=index,
)
cpdef learn_map_error(belief, known, index leaving)

@cython.locals(
    state=BlockState, mean="const double[::1]", priors="const double[::1]",
    assumed="const double[::1]", drift_rates="const double[::1]", covariance="const double[:, ::1]",
    seconds=double, highest=double, shown=double, drifted=double, surprise=double, at=index,
    worst=index,
)
cpdef widen_motion_priors(belief)
