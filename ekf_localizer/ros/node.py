"""The lifecycle node: its transitions, bond and parameters, and the loop that runs it."""

from __future__ import annotations

import gc
import threading
import traceback
import uuid
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from typing import NamedTuple

from bond.msg import Status
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.executors import Executor
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.timer import Timer
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Empty

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.messages.fields import Message
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.loading import (
    Definition,
    build_parameters,
    describe,
    flatten,
)
from ekf_localizer.ros.outputs import Outputs
from ekf_localizer.ros.runtime import SIGNAL_CHECK_PERIOD, reliable, ros_executor, steady_timer
from ekf_localizer.ros.session import Session, take_initial_pose
from ekf_localizer.ros.site import MapSource, StateSaver

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
MOST_READS_BETWEEN_SCANS = 250  # So that a flood of other messages cannot starve the scans.

HEARTBEAT_PERIOD = 0.1  # s
HEARTBEAT_TIMEOUT = 4.0  # s; the manager's default


class Configured(NamedTuple):
    pipeline: Pipeline
    outputs: Outputs
    maps: MapSource


class LocalizerNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__(
            "ekf_localizer",
            allow_undeclared_parameters=True,
            automatically_declare_parameters_from_overrides=True,
        )
        self.session: Session | None = None
        self._configured: Configured | None = None
        self._saver: StateSaver | None = None
        self.settings = NodeParameters(self, self._on_parameters)
        self._heartbeat = Heartbeat(self)
        self.create_service(Empty, "reinitialize_global_localization", self._on_reinitialize)
        # Every scan is applied, also at rest, so there is nothing to request.
        self.create_service(Empty, "request_nomotion_update", lambda _, response: response)
        if find_spec("nav2_msgs"):
            from nav2_msgs.srv import SetInitialPose

            self.create_service(SetInitialPose, "set_initial_pose", self._on_set_initial_pose)
        self._leave_clock_topic()
        self._refuse_invalid_transitions()

    def _leave_clock_topic(self) -> None:
        """The filter runs on stamps, and following a 1 kHz /clock would cost more than it does."""
        for subscription in list(self.subscriptions):
            if subscription.msg_type is Clock:
                self.destroy_subscription(subscription)

    def _refuse_invalid_transitions(self) -> None:
        """rclpy raises on one, which would end the process."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def answer(request: ChangeState.Request, response: ChangeState.Response) -> object:
            try:
                return change_state(request, response)
            except RuntimeError:
                self.get_logger().warning(
                    f"Transition {request.transition.id} is not possible in this state."
                )
                return ChangeState.Response(success=False)

        service.callback = answer

    def start_unmanaged(self) -> None:
        if self.trigger_configure() != SUCCESS or self.trigger_activate() != SUCCESS:
            raise InputError("The localizer cannot start, for the reason above.")
        self._heartbeat.stop()  # There is no manager to hear it.

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._configured = self._load()
        except InputError as error:
            self.get_logger().error(str(error))
            return FAILURE
        except Exception:  # rclpy would swallow it.
            self.get_logger().error(traceback.format_exc())
            return FAILURE
        return SUCCESS

    def _load(self) -> Configured:
        parameters = self.settings.values
        topics = [("scan_topic", topic) for topic in parameters.scan_topics]
        topics += [("odom_topic", parameters.odom_topic or "odom")]
        topics += [("imu_topic", parameters.imu_topic or "imu")]
        for name, topic in [*topics, ("map_topic", parameters.map_topic)]:
            try:
                self.resolve_topic_name(topic)
            except RuntimeError as error:
                raise InputError(
                    f"{name} '{topic}' is not a topic name. Use letters, digits, _ and /."
                ) from error
        pipeline = Pipeline(LandmarkMap([]), parameters)
        maps = MapSource(self, pipeline)
        maps.follow(parameters.map_file)
        return Configured(pipeline, Outputs(self, pipeline), maps)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._configured is not None
        pipeline, outputs, _ = self._configured
        self.session = Session(self, pipeline, outputs)
        if pipeline.parameters.state_file:
            self._saver = StateSaver(self, pipeline)
        self._heartbeat.start()
        return SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._heartbeat.stop()
        if self.session is not None:
            self.session.close()
            self.session = None
        if self._saver is not None:
            self._saver.close()
            self._saver = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)  # A shutdown or an error may come in any state.
        if self._configured is not None:
            self._configured.outputs.close()
            self._configured.maps.close()
            self._configured = None
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def _on_parameters(self, parameters: Parameters, not_tunable: list[str]) -> None:
        if self._configured is None:
            return
        if not_tunable:
            raise InputError(
                f"{', '.join(not_tunable)} cannot change while the node is configured. Restart "
                "it, or deactivate it and clean it up first."
            )
        pipeline, _, maps = self._configured
        if parameters.map_file != pipeline.parameters.map_file:
            maps.follow(parameters.map_file)
        pipeline.retune(parameters)

    def _on_set_initial_pose(self, request: Message, response: Message) -> Message:
        if self._configured is not None:
            take_initial_pose(self, self._configured.pipeline, request.pose)
        return response

    def _on_reinitialize(self, request: Empty.Request, response: Empty.Response) -> Empty.Response:
        if self._configured is not None:
            self.get_logger().info("Forgetting the pose, as asked")
            self._configured.pipeline.forget_pose()
        return response


def run(stop: threading.Event) -> None:
    # Or each full collection would stall the poses to look at every module. The node must come
    # after this: frozen, it would never be freed, and would not take its leave of the graph.
    gc.freeze()
    with ros_executor() as executor:
        node = LocalizerNode()
        executor.add_node(node)
        if node.settings.values.autostart:
            node.start_unmanaged()
        while not stop.is_set():
            executor.spin_once(timeout_sec=SIGNAL_CHECK_PERIOD)
            while node.session and node.session.apply_scans() and not stop.is_set():
                _catch_up(executor, node.session)
        node.on_deactivate(None)


def _catch_up(executor: Executor, session: Session) -> None:
    """Read what came in while scans were being applied."""
    for _ in range(MOST_READS_BETWEEN_SCANS):
        if session.are_scans_behind():
            return
        received = session.received
        # Twice, as Humble's executor comes back empty-handed after each round of its topics.
        executor.spin_once(timeout_sec=0)
        executor.spin_once(timeout_sec=0)
        if session.received == received:
            return


class Heartbeat:
    """The bond by which Nav2's lifecycle manager knows that the node is alive."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(Status, "bond", reliable(10))
        self._status = Status(
            id=node.get_name(),
            active=True,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            heartbeat_period=HEARTBEAT_PERIOD,
        )
        self._timer: Timer | None = None

    def start(self) -> None:
        self._status.instance_id = str(uuid.uuid4())
        self._timer = steady_timer(self._node, HEARTBEAT_PERIOD, self._beat)

    def stop(self) -> None:
        if self._timer is not None:
            self._node.destroy_timer(self._timer)
            self._timer = None

    def _beat(self) -> None:
        self._publisher.publish(self._status)


class NodeParameters:
    """The ROS parameters: declared from their definitions, and checked at every change.

    Needs a node that has declared its overrides by itself and allows undeclared names.
    """

    def __init__(self, node: Node, on_change: Callable[[Parameters, list[str]], None]) -> None:
        """`on_change` also gets the changed names that are not tunable, and may refuse them."""
        self._node = node
        self._on_change = on_change
        self.values, notes = build_parameters(self._given())
        for note in notes:
            node.get_logger().warning(note)
        self._declare()
        node.add_on_set_parameters_callback(self._on_set)

    def _given(self) -> dict[str, object]:
        given = self._node.get_parameters_by_prefix("")
        return {name: parameter.value for name, parameter in given.items()}

    def _declare(self) -> None:
        settings = flatten(self.values)
        for name, definition in describe(self.values.sensors).items():
            if self._node.has_parameter(name):
                self._node.undeclare_parameter(name)  # It lacks a description, and may be text.
            descriptor = _descriptor(definition)
            self._node.declare_parameter(name, settings.get(name), descriptor, ignore_override=True)

    def _on_set(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            self._change({change.name: change.value for change in changes})
        except InputError as error:
            self._node.get_logger().warning(str(error))
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _change(self, changes: Mapping[str, object]) -> None:
        given = self._given()
        changed = {name: value for name, value in changes.items() if value != given.get(name)}
        if notes := build_parameters(dict.fromkeys(changed))[1]:
            raise InputError(" ".join(notes))
        values, _ = build_parameters({**given, **changed})
        before, after = flatten(self.values), flatten(values)
        fixed = [
            name
            for name, definition in describe().items()
            if not definition.description.tunable and before.get(name) != after.get(name)
        ]
        self._on_change(values, fixed)
        self.values = values


def _descriptor(definition: Definition) -> ParameterDescriptor:
    text, unit, low, high, *_ = definition.description
    return ParameterDescriptor(
        description=f"{text} ({unit})" if unit else text,
        additional_constraints=f"from {low:g} to {high:g}" if definition.kind is float else "",
        dynamic_typing=True,  # Or ROS would refuse 1 for 1.0.
    )
