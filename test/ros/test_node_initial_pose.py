import pytest
from geometry_msgs.msg import PoseWithCovarianceStamped

from ekf_localizer.ros.runtime import best_effort, reliable


@pytest.mark.parametrize(("qos", "listeners"), [(reliable(1), 2), (best_effort(1), 1)])
def test_each_initial_pose_is_taken_once_whatever_its_reliability(start, qos, listeners):
    rig = start()
    publisher = rig.node.create_publisher(PoseWithCovarianceStamped, "initialpose", qos)
    rig.wait_for(lambda: publisher.get_subscription_count() == listeners)
    rig.wait_until_heard()
    for count in (1, 2):
        publisher.publish(PoseWithCovarianceStamped())
        rig.next_values()
        assert rig.log.count("Initial pose at") == count
