import cython

from libc cimport math

from ekf_localizer.arcs cimport Arc, scaled, triple
from ekf_localizer.filtering.algebra cimport index, sandwich
from ekf_localizer.filtering.blocks cimport BlockState
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.motion.bicycle cimport Travel, motion_jacobian, nine, noise_variances, true_motion
from ekf_localizer.motion.odometer cimport Odometer, travel_between

cdef index SLIP_AT, ODOMETRY_AT, GYRO_AT, TURN_BIAS_AT, GYRO_LEVEL, TURN
cdef double LEAST_VARIANCE, PARKED_SPEED, PARKED_TIME

@cython.final
cdef class Move:
    cdef readonly triple motion, by_wheels
    cdef readonly double seconds, gyro_weight
    cdef readonly Travel totals, travel
    cdef readonly object gyro
    cdef Belief _belief
    cdef BlockState _state
    cdef Odometer _odometer
    cdef double _wheelbase

    cdef _measure(self, Belief belief, Odometer odometer, double time)
    cpdef Arc arc(self)
    cpdef triple velocity(self, double time) except *
    @cython.locals(slope=double, value=index, axis=index, latency=index)
    cdef _fill_jacobian(self, double[:, ::1] rows, double of_wheels, double of_gyro)
    @cython.locals(change=triple, at=index)
    cdef fill_end_jacobian(self, double[:, ::1] rows, Arc arc)
    cpdef triple noise(self, double[:, :] shares) except *
    @cython.locals(
        factors="const double[::1]", totals=double[3], nominal=double, level=index, axis=index
    )
    cpdef triple weighed_noise(self, double[:, :] shares, double of_wheels, double of_gyro) except *
    cdef bint _holds_turn_errors(self) except -1
    @cython.locals(x="const double[::1]")
    cdef nine _calibration(self) except *
    @cython.locals(slip=triple)
    cdef triple _corrected(self, Travel travel, double seconds) except *

@cython.locals(move=Move)
cpdef bint is_parked(Belief belief, Odometer odometer, double wheelbase) except -1
cpdef bint is_gyro_faulty(BlockState state) except -1
