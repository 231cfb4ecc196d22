import cython

from libc cimport math  # So the .py's calls of `math` are C's.

cdef double inf, SPEED_STEP, ACCELERATION, YAW_RATE_STEP, YAW_ACCELERATION, STAMP_JITTER
cdef double CHECK_TIME

@cython.final
cdef class Sample:
    cdef readonly object twist, pose

@cython.final
cdef class Repeats:
    cdef bint twist_has_stopped, _has_twist
    cdef double age
    cdef object _counts
    cdef long _count, _usual

    @cython.locals(claims_to_move=bint, count=long, usual=long, age=double)
    cdef span(self, twist, double interval, bint is_repeat)

@cython.final
cdef class Travel:
    cdef double ahead, left, turn

    cdef add(self, odometry, double interval)
    cdef bint has_direction(self) except -1

@cython.final
cdef class TwistCheck:
    cdef double _seconds
    cdef Travel _by_twist, _by_pose
    cdef object _ratios, _skews

    cdef add(self, twist, step, double interval)
    cdef _compare(self, Travel claimed, Travel shown)

@cython.final
cdef class VelocitySource:
    cdef readonly object newest, pose
    cdef readonly TwistCheck twist_check
    cdef object _report, _spike, _velocity, _reckoned
    cdef Sample _previous
    cdef Repeats _repeats
    cdef bint _has_moved, _has_turned, _was_invalid
    cdef double _top_speed

    @cython.locals(previous=Sample)
    cpdef read(self, Sample sample)
    cdef _require_pose(self, Sample sample)
    @cython.locals(interval=double, is_repeat=bint)
    cdef _step(self, Sample previous, Sample sample)
    cdef bint _is_restart(self, step, end, double interval) except -1
    @cython.locals(share=double)
    cdef bint _is_spike(self, odometry, twist, double interval) except -1

cpdef velocity_between(start, end, stamp, duration)
cdef double _speed(odometry) except? -1
cdef bint _is_possible(odometry, double share) except -1
@cython.locals(stamp=double, ahead=double, turn=double, left=double, interval=double, change=double)
cdef bint _follows(odometry, earlier, double share) except -1
