import cython

from libc cimport math

from ekf_localizer.arcs cimport Arc, triple, wrapped
from ekf_localizer.filtering.algebra cimport index, invert, sandwich, widen
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.clocks cimport Lag
from ekf_localizer.localization.movement cimport Move
from ekf_localizer.localization.prediction cimport add_to_column
from ekf_localizer.motion.odometer cimport Odometer

cdef index[3] _OFFSETS
cdef double[::1] _MOUNT_VARIANCES
cdef double MOUNT_ODDS

@cython.final
cdef class Forecast:
    cdef readonly Belief belief
    cdef object _covariance
    cdef Lag _lag
    cdef triple _own_frame_variances
    cdef double _wheelbase, _covariance_stamp

    @cython.locals(move=Move)
    cpdef tuple at(self, double stamp, Odometer odometer)
    @cython.locals(
        covariance=double[:, ::1], table=double[:, ::1], by_state=double[:, ::1], chord=triple
    )
    cdef _spread(self, Move move, double time)

@cython.locals(steps=double[3])
cdef _add_doubt(double[:, ::1] covariance, triple direction, double variance)

@cython.locals(
    mean="const double[:]", covariance="const double[:, :]", tables=double[:, :, ::1],
    equations=double[:, ::1], solution=double[:, ::1], offsets=double[3], row=index, usual=double,
)
cpdef triple mount_doubt(Belief belief, parameters) except *
