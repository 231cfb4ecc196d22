import cython

from libc cimport math

from ekf_localizer.arcs cimport triple, wrapped
from ekf_localizer.filtering.algebra cimport add_product, index, invert, sandwich
from ekf_localizer.localization.belief cimport Belief
from ekf_localizer.localization.correction cimport update
from ekf_localizer.localization.view cimport View

cdef double[6] LARGEST_DISTORTION

cpdef correct_by_walls(Belief belief, View view, beams, wall_map)

@cython.locals(by_state=double[:, ::1])
cdef _fit(Belief belief, View view, beams, wall_map)

@cython.locals(
    firm=double[:, ::1], doubt=double[:, ::1], slopes=double[:, ::1], root=double[:, :],
    pull="const double[:]", misses=double[::1], moved=double[6], noise=index,
)
cdef _fuse(Belief belief, View view, fit, double piece_error)

@cython.locals(ahead=double, left=double, turn=double)
cdef triple _sensor_pose(Belief belief, View view, double[:, ::1] rows) except *
