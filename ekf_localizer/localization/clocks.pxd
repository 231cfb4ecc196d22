import cython

from libc cimport math

from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.localization.belief cimport Belief

cdef index LATENCY, SWEEP_ERROR
cdef double CAUTION, PLAIN, SHARPNESS, UNSHOWN_SHARE, CREDIBLE

@cython.final
cdef class Lag:
    cdef readonly double seconds, variance
    cdef readonly dict exactness

@cython.final
cdef class _Hypothesis:
    cdef double odds, lag, std
    cdef object exact_sensor

@cython.final
cdef class _Stamps:
    cdef object frame
    cdef bint _has_age
    cdef double latency, variance, sweep, loose_chance, _least_age, _period

    cdef _read(self, Belief belief, age, trusted_clock)
    cdef double arrival(self, double lag, double variance) except? -1
    cdef double if_loose(self, double lag) except? -1

@cython.locals(sensor=_Stamps, other=_Stamps, usual=double, share=double)
cdef list _hypotheses(list sensors, trusted_clock)

@cython.locals(each=_Hypothesis, best=double, total=double, scale=double, distance=double)
cpdef Lag odometry_lag(Belief belief, ages, trusted_clock)

@cython.locals(weight=double, mean=double, std=double)
cdef double _density(tuple mixture, double value, double variance) except? -1
