import cython

from libc cimport math
from libc.stdint cimport int64_t

cdef double inf, pi

@cython.final
cdef class Pairings:
    cdef readonly Py_ssize_t count, size
    cdef readonly double information
    cdef readonly int64_t[::1] observations, landmarks
    cdef readonly double[::1] mean
    cdef readonly double[:, ::1] covariance
    cdef double[::1] _scores, _ranks, _odds
    cdef double[:, ::1] _prior, _cross
    cdef double[:, :, ::1] _rows
    cdef double _x, _y, _xx, _xy, _yy, _determinant, _gate

    @cython.locals(pairs=int64_t[:, ::1], values=double[:, ::1], squares=double[:, :, ::1])
    cdef _make_room(self, Py_ssize_t room, const double[:, :] pose_covariance)

    @cython.locals(
        table=int64_t[:, ::1], seeds=int64_t[::1], members=int64_t[::1], best=double, needed=double,
        evidence=double, index=Py_ssize_t, is_agreed=bint,
    )
    cpdef double agree(self, int64_t[:] matches, double margin) except? -1

    @cython.locals(row=Py_ssize_t, column=Py_ssize_t, at=Py_ssize_t, area=double)
    cpdef void pair_up(
        self, const double[:, :] points, const double[:, :, :] drift, const double[:, :, :] noise,
        const double[:] clutter, const int64_t[:, :] candidates, const double[:, :, :] targets,
        const double[:, :] variances,
    ) except *

    @cython.locals(at=Py_ssize_t, index=Py_ssize_t, depth=int, total=double, score=double)
    cpdef double grow(self, const int64_t[:] seeds, int64_t[:] members) except? -1

    cdef void _reset(self) except *

    cdef void _lay(
        self, Py_ssize_t at, Py_ssize_t row, const double[:, :] points, const double[:, :, :] drift,
        double x, double y,
    ) except *

    @cython.locals(first=double, shared=double, second=double)
    cdef double _whiten(
        self, Py_ssize_t at, Py_ssize_t row, const double[:, :, :] noise, double variance
    ) except? -1

    @cython.locals(
        x=double, y=double, xx=double, xy=double, yy=double, with_x=double, with_y=double,
        by_x=double, by_y=double, determinant=double, squared=double, error=Py_ssize_t,
        other=Py_ssize_t,
    )
    cdef double _score(self, Py_ssize_t at) except? -1

    @cython.locals(
        with_x=double, with_y=double, gain_x=double, gain_y=double, step=double, error=Py_ssize_t,
        other=Py_ssize_t, shares_observation=bint,
    )
    cdef void _admit(self, Py_ssize_t at, int64_t[:] members) except *

@cython.locals(best=Py_ssize_t)
cdef Py_ssize_t _highest(const double[::1] values, Py_ssize_t count, double least) except -2
