import cython

from libc cimport math

from ekf_localizer.arcs cimport Arc, triple, wrapped
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.filtering.blocks cimport BlockState
from ekf_localizer.filtering.steps cimport Transition
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.movement cimport Move
from ekf_localizer.motion.odometer cimport Odometer

cdef double DISTORTION_DISTANCE, DISTORTION_TURN, SLIP_TIME, SLIP_CHANGE, CREEP_VARIANCE

cpdef predict(Belief belief, Odometer odometer, double time, double wheelbase, clock=*)

@cython.locals(move=Move, step=Transition, by_state=double[:, ::1], gyro_latency=index)
cdef _step(Belief belief, Odometer odometer, double time, double wheelbase, clock)

cpdef add_to_column(double[:, ::1] jacobian, index state, double factor, triple change)

@cython.locals(
    mean=double[::1], kept=double[::1], variances=double[::1], factors=double[::1],
    axes=double[:, :], shares=double[:, ::1], stationary=double[:, ::1], new_view=double,
    lasting=double, fading=double, rate=double, at=index, slip=index, grip=index,
)
cdef _advance(BlockState state, Move move, Arc arc, Transition step, bint is_parked)
