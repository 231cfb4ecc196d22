import cython

from libc cimport math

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
    cdef object frame, age
    cdef double latency, variance, sweep, loose_chance

    cdef double arrival(self, double lag, double variance) except? -1
    cdef double if_loose(self, double lag) except? -1

@cython.locals(sensor=_Stamps, other=_Stamps, usual=double, share=double)
cdef list _hypotheses(list sensors, trusted_clock)

@cython.locals(each=_Hypothesis, best=double, total=double, scale=double, distance=double)
cpdef Lag odometry_lag(belief, ages, trusted_clock)

@cython.locals(weight=double, mean=double, std=double)
cdef double _density(tuple mixture, double value, double variance) except? -1
