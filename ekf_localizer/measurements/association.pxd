import cython

from libc cimport math
from libc.stdint cimport int64_t, uint8_t

from ekf_localizer.arcs cimport triple
from ekf_localizer.filtering.algebra cimport index
from ekf_localizer.measurements.joint cimport Pairings
from ekf_localizer.measurements.posts cimport hidden_depth

cdef double GRAZING
cdef index X, Y, RADIUS, FACING, HALF_SIZE, DEPTH, VARIANCE

@cython.final
cdef class Likeness:
    cdef const double[:, :] _sights, _limits, _landmarks
    cdef const double[:] _radii, _rates
    cdef const int64_t[:] _named

    @cython.locals(alike=uint8_t[::1])
    cpdef all_could_be(
        self, const int64_t[:] rows, const int64_t[:, :] landmarks, const double[:] yaws
    )

    @cython.locals(
        targets=double[:, :, ::1], ahead=double, left=double, x=double, y=double, depth=double,
        landmark=index,
    )
    cpdef expect(self, triple base, int64_t[:, :] landmarks, double map_variance)

    @cython.locals(too_small=bint, too_large=bint, facing=double)
    cdef bint _could_be(self, index row, index landmark, double yaw) except -1

@cython.final
cdef class Candidates:
    cdef const double[:, :] _points
    cdef const double[:, :, :] _drift, _noise, _targets
    cdef const double[:] _clutter
    cdef int64_t[:, :] _landmarks

    @cython.locals(
        pairings=Pairings, landmarks=int64_t[:, :], targets="const double[:, :, :]",
        variances="const double[:, :]",
    )
    cpdef tuple associate(self, pose_covariance, double margin=*)

@cython.locals(turned=double[:, :], x=double, y=double)
cpdef in_own_frame(covariance, double yaw)

@cython.locals(placed=double[:, ::1])
cdef _placed(const double[:, :] points, triple base)
