"""Between `Parameters` and the flat, dotted names that ROS and the command line use."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import nearest_name, quote, to_number, to_switch
from ekf_localizer.parameters.definitions import Description, Parameters, SensorErrors, sensor_key

Setting = bool | float | str | tuple[str, ...]

SENSORS = "sensors"
ANY_SENSOR = "<frame>"
MISSPELLING_LIKENESS = 0.8
"""A name less like ours than this is taken for another node's, as a `/**` block may hold."""

ROS_NAMES = frozenset(
    """
    allow_parameter_qos_overrides autostart_node bond_disable_heartbeat_timeout
    bond_heartbeat_period qos_overrides start_type_description_service use_sim_time
    """.split()  # noqa: SIM905
)
"""What ROS and Nav2 give to every node; for dotted names, the first part."""
AMCL_NAMES = frozenset(
    """
    alpha1 alpha2 alpha3 alpha4 alpha5 always_reset_initial_pose beam_skip_distance
    beam_skip_error_threshold beam_skip_threshold do_beamskip first_map_only_ freespace_downsampling
    initial_pose.z initialize_at_saved_pose introspection_mode lambda_short
    laser_likelihood_max_dist laser_model_type max_beams max_particles min_particles pf_err pf_z
    random_seed recovery_alpha_fast recovery_alpha_slow resample_interval robot_model_type
    save_pose_rate saved_pose_filepath service_introspection_mode sigma_hit update_min_a
    update_min_d z_hit z_max z_rand z_short
    """.split()  # noqa: SIM905
)
"""AMCL's settings for its particles and its beam model."""


class Definition(NamedTuple):
    kind: type
    """bool, float or str."""
    default: Setting | None
    description: Description


def describe(sensors: Iterable[str] = ()) -> dict[str, Definition]:
    """Return every parameter by its dotted name, with a group for each of these sensor keys."""
    definitions = dict(_definitions(Parameters, ""))
    for key in sensors:
        definitions.update(_definitions(SensorErrors, f"{SENSORS}.{key}."))
    return definitions


def build_parameters(values: Mapping[str, object]) -> tuple[Parameters, list[str]]:
    """Check `values`, typed or as text. Return the parameters, and notes on what was left out.

    None stands for the default. A misspelt name or an unusable value raises `InputError`.
    """
    values = {_plain_name(name): value for name, value in values.items()}
    sensors = sensor_keys(values)
    definitions = describe(sensors)
    notes = _notes_on([name for name in values if name not in definitions], definitions)
    settings = {
        name: _convert(name, value, definitions[name])
        for name, value in values.items()
        if name in definitions and not _is_unset(value, definitions[name])
    }
    groups = {key: _build(SensorErrors, f"{SENSORS}.{key}.", settings) for key in sensors}
    parameters = dataclasses.replace(_build(Parameters, "", settings), sensors=groups)
    if 0 < parameters.laser_max_range <= parameters.laser_min_range:
        raise InputError("laser_max_range is not above laser_min_range. Raise it, or set it to -1.")
    if not parameters.set_initial_pose and parameters.initial_pose != Parameters().initial_pose:
        notes.append("initial_pose is not used. Set set_initial_pose to true to start there.")
    return parameters, notes


def flatten(parameters: Parameters) -> dict[str, Setting]:
    """Return every parameter that has a value, by its dotted name: `build_parameters` undone."""
    return dict(_flatten(dataclasses.asdict(parameters), ""))


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """Return the values of `-p name:=value` arguments. These are meant for us, so must be known."""
    values = {}
    for assignment in assignments:
        name, separator, value = (part.strip() for part in assignment.partition(":="))
        if not (name and separator):
            raise InputError(f"-p {quote(assignment)} is not of the form name:=value.")
        definitions = describe(sensor_keys([_plain_name(name)]))
        if _plain_name(name) not in definitions and not _is_foreign(name):
            raise _unknown(name, nearest_name(name, definitions, likeness=0))
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        values[name] = value[1:-1] if is_quoted else value
    return values


def sensor_keys(names: Iterable[str]) -> list[str]:
    """Return the keys of the sensors that these dotted names speak of."""
    paths = (name.split(".") for name in names)
    return sorted({path[1] for path in paths if len(path) == 3 and path[0] == SENSORS})


def _plain_name(name: str) -> str:
    """Let a sensor be named by its frame as well as by its key."""
    group, *rest = name.split(".")
    if group != SENSORS or len(rest) < 2:
        return name
    return f"{SENSORS}.{sensor_key('.'.join(rest[:-1]))}.{rest[-1]}"


@functools.cache
def _types(group: type) -> dict[str, Any]:
    return typing.get_type_hints(group)


def _definitions(group: type, prefix: str) -> Iterator[tuple[str, Definition]]:
    for field in dataclasses.fields(group):
        hint = _types(group)[field.name]
        if "description" in field.metadata:
            kind = (typing.get_args(hint) or (hint,))[0]  # The float of `float | None`.
            default = typing.cast(Setting | None, field.default)
            yield prefix + field.name, Definition(kind, default, field.metadata["description"])
        elif dataclasses.is_dataclass(field.default):
            yield from _definitions(hint, f"{prefix}{field.name}.")


def _build(group: type, prefix: str, settings: Mapping[str, Setting]) -> Any:
    arguments = {}
    for field in dataclasses.fields(group):
        name = prefix + field.name
        if dataclasses.is_dataclass(field.default):
            arguments[field.name] = _build(type(field.default), f"{name}.", settings)
        elif name in settings:
            arguments[field.name] = settings[name]
    return group(**arguments)


def _flatten(tree: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Setting]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value


def _is_unset(value: object, definition: Definition) -> bool:
    """`ros2 param dump` writes an unset parameter as null, which ROS reads back as text."""
    return value is None or (definition.default is None and value in ("null", "~"))


def _convert(name: str, value: object, definition: Definition) -> Setting:
    subject, limits = f"Parameter {name}", definition.description
    if definition.kind is bool:
        return to_switch(subject, value)
    if definition.kind is not str:
        return to_number(subject, value, limits.low, limits.high, limits.unit)
    if limits.takes_list and isinstance(value, str) and value.strip().startswith("["):
        value = [item.strip(" '\"") for item in value.strip(" []").split(",")]  # From -p.
    if limits.takes_list and isinstance(value, list | tuple):
        if not (value and all(isinstance(item, str) and item.strip() for item in value)):
            raise InputError(f"{subject} is {quote(value)}. Write a name, or a list of names.")
        return tuple(dict.fromkeys(item.strip() for item in value))
    if not isinstance(value, str):
        raise InputError(f"{subject} is {quote(value)}. Write text, in quotes.")
    if limits.choices and value.strip().lower() not in limits.choices:
        raise InputError(f"{subject} is {quote(value)}. Write one of {', '.join(limits.choices)}.")
    return value.strip().lower() if limits.choices else value.strip()


def _is_foreign(name: str) -> bool:
    return name in AMCL_NAMES or name.partition(".")[0] in ROS_NAMES


def _notes_on(names: list[str], definitions: Mapping[str, Definition]) -> list[str]:
    """Account for the names that are not ours, and refuse one that was surely meant to be."""
    unknown = [name for name in names if not _is_foreign(name)]
    groups = {name.partition(".")[0] for name in describe([ANY_SENSOR]) if "." in name}
    for name in unknown:
        parts = name.split(".")
        candidates = describe([parts[1] if len(parts) == 3 else ANY_SENSOR])
        likeness = 0 if parts[0] in groups else MISSPELLING_LIKENESS
        if nearest := nearest_name(name, [*candidates, "use_sim_time"], likeness):
            raise _unknown(name, nearest)
    notes = []
    if amcl := sorted(AMCL_NAMES.intersection(names)):
        notes.append(f"These AMCL parameters do not apply: {', '.join(amcl)}.")
    if unknown:
        hints = (_with_hint(name, definitions) for name in unknown)
        notes.append(f"These parameters are unknown, and ignored: {', '.join(hints)}.")
    return notes


def _with_hint(name: str, names: Iterable[str]) -> str:
    nearest = nearest_name(name, names)
    return f"{quote(name)} (did you mean {nearest}?)" if nearest else quote(name)


def _unknown(name: str, nearest: str | None) -> InputError:
    return InputError(f"There is no parameter {quote(name)}. Did you mean {nearest}?")
