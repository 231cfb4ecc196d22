"""A robot and a listener around the real node. It waits on conditions, not for times."""

import math
import signal
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseWithCovarianceStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import String
from tf2_msgs.msg import TFMessage

from ekf_localizer.cli.nodes import node_process
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.messages.fields import planar_pose, stamp_of
from ekf_localizer.ros.runtime import latched, reliable
from ekf_localizer.ros.simulator import MESSAGES, SimulatedRobot
from ekf_localizer.simulation.catalogue import make_scenario

PATIENCE = 60.0  # s
YARD = replace(make_scenario(), duration=4.0)


def nanoseconds(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def pose_of(message):
    if hasattr(message, "transform"):
        return planar_pose(message.transform.translation, message.transform.rotation)
    return planar_pose(message.pose.pose.position, message.pose.pose.orientation)


def fill_pose(position, orientation, pose):
    position.x, position.y = float(pose.x), float(pose.y)
    orientation.z, orientation.w = math.sin(pose.yaw / 2), math.cos(pose.yaw / 2)


def starting_at(pose: Pose):
    coordinates = {f"initial_pose.{axis}": value for axis, value in pose._asdict().items()}
    return {"set_initial_pose": True, **coordinates}


class Rig:
    def __init__(self, node, executor, folder, name, pose_topic):
        self.node, self.name = node, name
        self.map_file, self.log_file = folder / "map.yaml", folder / "log"
        self.process = None
        self.robot = SimulatedRobot(node, executor)
        self.poses = self.listen(PoseWithCovarianceStamped, pose_topic, latched(1000))
        self._statuses = self.listen(String, "status", latched(100))
        self._tf = self.listen(TFMessage, "tf")
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")
        self._clients = {}

    def listen(self, kind, topic, qos=None):
        """Return a list that fills with the topic's messages."""
        messages = []
        self.node.create_subscription(
            kind, topic, lambda message: messages.append(message), qos or reliable(1000)
        )
        return messages

    def publisher(self, kind, topic):
        publisher = self.node.create_publisher(kind, topic, reliable(100))
        self.wait_for(publisher.get_subscription_count)
        self._wait_until_known()
        return publisher

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def statuses(self):
        return [status.data for status in self._statuses]

    @property
    def status(self):
        return self._statuses[-1].data if self._statuses else None

    def transforms(self, parent, child):
        links = (link for message in self._tf for link in message.transforms)
        return [
            each for each in links if (each.header.frame_id, each.child_frame_id) == (parent, child)
        ]

    def wait_for(self, condition):
        def holds():
            assert self.process.poll() is None, f"The node has ended:\n{self.log}"
            return condition()

        assert self.robot.wait_until(holds, PATIENCE), f"Waited in vain:\n{self.log}"

    def wait_until_heard(self):
        def is_heard():  # /tf also has this rig's own subscription.
            return (
                self.robot.is_heard() and self.robot.publishers["tf"].get_subscription_count() > 1
            )

        self.wait_for(lambda: self.status and is_heard() and self.diagnosis())
        self._wait_until_known()

    def _wait_until_known(self):
        """DDS matches each end by itself, and the node's may take seconds longer, as after a kill.

        Until then it drops best-effort messages. It learns of this process's writers in the order
        of their making, so an answer to a new client shows that it knows all the earlier ones.
        """
        self._answered_client(GetState, f"{self.name}/get_state")

    def diagnosis(self):
        ours = f"{self.node.get_namespace().rstrip('/')}/{self.name}"
        statuses = (message.status[0] for message in reversed(self._diagnostics))
        return next((status for status in statuses if status.hardware_id == ours), None)

    def next_values(self):
        """Return the diagnostics' values, from a report that is made after this call."""
        for _ in range(2):
            self._diagnostics.clear()
            self.wait_for(self.diagnosis)
        return {pair.key: pair.value for pair in self.diagnosis().values}

    def wait_for_finding(self, text):
        self.wait_for(lambda: self.diagnosis() and text in self.diagnosis().message)
        assert text in self.log

    def drive(self, stream, answered="odom"):
        """Send the messages as fast as the node answers, and in real time while it has no pose."""
        for sent in stream:
            self.robot.send(sent)
            if sent.topic == answered:
                stamped = sent.message.transforms[0] if answered == "tf" else sent.message
                self._await_pose(nanoseconds(stamped))

    def _await_pose(self, stamp):
        def is_answered():
            return self.poses and nanoseconds(self.poses[-1]) == stamp

        if not self.robot.wait_until(is_answered, 1 / YARD.odometer.rate):
            self.wait_for(lambda: is_answered() or self.status in ("waiting", "searching"))

    def error(self, scenario):
        """Return how far the last pose is from the truth."""
        last = self.poses[-1]
        offset = pose_of(last).relative_to(scenario.pose_at(stamp_of(last)))
        return abs(complex(offset.x, offset.y))

    def call(self, kind, service, **request):
        return self.answer_to(self._request(kind, service, **request))

    def answer_to(self, request):
        self.wait_for(request.done)
        return request.result()

    def _request(self, kind, service, **request):
        if service not in self._clients:
            self._clients[service] = self._answered_client(kind, service)
        return self._clients[service].call_async(kind.Request(**request))

    def _answered_client(self, kind, service):
        """Fast DDS drops answers until the server has found the client. Wait with empty calls."""
        client = self.node.create_client(kind, service)
        self.wait_for(client.service_is_ready)
        self.wait_for(lambda: self.robot.wait_until(client.call_async(kind.Request()).done, 1.0))
        return client

    def transition(self, name):
        return self.answer_to(self.request_transition(name)).success

    def request_transition(self, name):
        transition = Transition(id=getattr(Transition, f"TRANSITION_{name.upper()}"))
        return self._request(ChangeState, f"{self.name}/change_state", transition=transition)

    def lifecycle_state(self):
        return self.call(GetState, f"{self.name}/get_state").current_state.label

    def set_parameter(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(
            SetParameters, f"{self.name}/set_parameters", parameters=parameters
        ).results[0]


@contextmanager
def running_rig(executor, folder, parameters=None, scenario=YARD, arguments=(), **names):
    """`names` may give the node's `name`, its `namespace` and the `pose` topic."""
    name, namespace = names.get("name", "ekf_localizer"), names.get("namespace", "")
    node = Node("rig", namespace=namespace, enable_rosout=False)
    rig = Rig(node, executor, folder, name, names.get("pose", "pose"))
    rig.map_file.write_text(format_map(scenario.landmark_map))
    settings = {"map_file": rig.map_file, "wheelbase": scenario.wheelbase, **(parameters or {})}
    settings = {name: value for name, value in settings.items() if value is not None}
    remappings = {"__node": name, "__ns": f"/{namespace}", "pose": names.get("pose", "pose")}
    arguments = [
        *arguments,
        *(part for key, value in settings.items() for part in ("-p", f"{key}:={value}")),
        *(part for key, value in remappings.items() for part in ("-r", f"{key}:={value}")),
    ]
    try:
        with (
            rig.log_file.open("wb") as log,
            patch.dict("os.environ", ROS_LOG_DIR=str(folder)),
            node_process(arguments, log) as rig.process,
        ):
            yield rig
    finally:
        # Or the next test could take this node's services for those of its own.
        client = rig.node.create_client(ChangeState, f"{name}/change_state")
        if rig.process.returncode != -signal.SIGKILL:  # That one has a namespace of its own.
            rig.robot.wait_until(lambda: not client.service_is_ready(), PATIENCE)
        executor.remove_node(rig.node)
        executor.spin_once(timeout_sec=0)
        rig.node.destroy_node()


def messages(scenario=YARD):
    return list(MESSAGES.stream(scenario))
