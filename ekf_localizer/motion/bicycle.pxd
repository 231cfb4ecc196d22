import cython

from libc cimport math

from ekf_localizer.arcs cimport Arc, triple

ctypedef (double, double, double, double, double, double, double, double, double) nine

cdef double CORNERING_SPEED, SPEED_NOISE, SLIP_NOISE, YAW_RATE_NOISE, STEERING_NOISE
cdef double CORNERING_NOISE, RESPONSE_NOISE

@cython.final
cdef class Travel:
    cdef public triple motion, steady
    cdef public double duration, cornering, surge, swerve, unseen_shift, unseen_turn

    cpdef triple unseen(self)
    @cython.locals(total=Travel)
    cdef Travel plus(self, Travel other, double factor)

cpdef double cornering_rate(double speed, double yaw_rate) except? -1
cpdef triple true_motion(nine calibration, Travel travel, triple slip)
cpdef tuple motion_jacobian(nine calibration, Travel travel)
cpdef tuple noise_variances(Travel travel, double wheelbase)
