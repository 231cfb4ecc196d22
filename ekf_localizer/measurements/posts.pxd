import cython

from libc cimport math
from libc.stdint cimport int64_t, uint8_t

from ekf_localizer.arcs cimport triple
from ekf_localizer.filtering.algebra cimport index

cdef double CLOSE_UP, GRAZING
cdef index X, Y, RADIUS, FACING, HALF_SIZE, DEPTH, VARIANCE

@cython.locals(
    ranges="const double[:]", usual=double[:, ::1], variances=double[:, :, :, ::1],
    stds="const double[:, :]", square=double,
)
cpdef nominal_variances(seen)

cdef double hidden_depth(double depth, double radius, double range_per_radius)

@cython.locals(hidden=double[::1])
cpdef hidden_depths(const double[:] depths, const double[:] radii, const double[:] range_per_radius)

@cython.locals(
    measured=double[:, ::1], ranges="const double[:]", bearings="const double[:]",
    radii="const double[:]", rates="const double[:]",
)
cpdef centres(seen, const int64_t[:] rows, const double[:] depths)

@cython.locals(
    ranges="const double[:]", bearings="const double[:]", offsets="const double[:]",
    table=double[:, :, ::1], mount_x=double, mount_y=double, mount_yaw=double, distance=double,
    yaw=double, x=double, y=double, along=double, across=double, flows=double[2],
)
cpdef tuple place(seen, const double[:, :] variances, triple stds, triple velocity)

@cython.locals(named=int64_t[:], index_of_id=dict)
cpdef named_landmarks(seen, known)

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
    cpdef tuple expect(self, triple base, int64_t[:, :] landmarks)

    @cython.locals(too_small=bint, too_large=bint, facing=double)
    cdef bint _could_be(self, index row, index landmark, double yaw) except -1
