import cython

from ekf_localizer.arcs cimport triple
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState
from ekf_localizer.localization.sensor cimport Sensor, SensorValues
from ekf_localizer.motion.bicycle cimport Travel
from ekf_localizer.motion.odometer cimport Odometer

@cython.final
cdef class Belief:
    cdef public double time, common_error, wall_error
    cdef public Travel totals
    cdef public object clock, map_error, parked_at
    cdef readonly dict sensors, in_view
    cdef readonly BlockState state

    @cython.locals(twin=Belief)
    cpdef Belief copy(self)
    cdef triple base(self) except *
    cpdef bint is_parked(self) except -1
    cdef Sensor sensor(self, frame)
    @cython.locals(sensor=Sensor)
    cdef Sensor own_sensor(self, frame)
    cpdef SensorValues values_of(self, frame)
    cpdef index state_of(self, frame, value) except -1
    @cython.locals(belief=Belief)
    cpdef Belief with_sensor(self, observations, parameters)
    cpdef Belief at(self, double time, Odometer odometer)
    cpdef follow_clock(self, Belief earlier, Odometer odometer)
