"""The node's ROS parameters: declared from their definitions, and checked at every change."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ekf_localizer.errors import InputError
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.loading import (
    Definition,
    build_parameters,
    describe,
    flatten,
)


class NodeParameters:
    """Needs a node that has declared its overrides by itself and allows undeclared names."""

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
