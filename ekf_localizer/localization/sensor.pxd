import cython

from ekf_localizer.arcs cimport triple
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState

cdef double FIRST_BEATS, OFF_BEAT, LEAST_OFF_BEAT, MOST_BEATS

@cython.final
cdef class SensorValues:
    cdef public double range_scale, range_bias, latency, sweep_error
    cdef readonly triple offset

    cdef SensorValues read(self, const double[:] block)
    cpdef double sweep(self, double declared) except? -1
    @cython.locals(ranges=double[::1])
    cpdef ranged(self, seen)
    cdef triple moved_from(self, SensorValues earlier)
    cpdef double middle(self, observations) except? -1
    cpdef double head_start(self, double declared) except? -1

@cython.final
cdef class Sensor:
    cdef readonly object block, last, wall_errors
    cdef readonly bint is_further, is_lidar, is_frozen
    cdef double clutter, reach, wall_share, coarseness, _period, _jitter, _beats

    @cython.locals(twin=Sensor)
    cdef Sensor copy(self)
    @cython.locals(values=SensorValues)
    cpdef SensorValues values(self, BlockState state)
    cdef double variance(self, BlockState state, index value) except? -1
    @cython.locals(count=double, weight=double, miss=double)
    cdef double clock_step(self, double interval) except? -1
