import cython

from libc cimport math

from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState
from ekf_localizer.localization.belief cimport Belief

cdef double WORST_SQUARE, LEAST_SHOWN

@cython.locals(
    mean=double[::1], covariance=double[:, ::1], variance=double, squares=double, freedom=double,
    shown=double, all_squares=double, evidence=double, age=index, at=index,
)
cpdef learn_map_error(Belief belief, known, index leaving)

@cython.locals(highest=double, shown=double, surprise=double, at=index, worst=index)
cpdef widen_motion_priors(Belief belief)
