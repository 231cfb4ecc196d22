"""`ekf-localizer check`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from ekf_localizer.bags.bag import open_bag
from ekf_localizer.check.bag_check import check_bag, list_topics
from ekf_localizer.check.map_check import check_map
from ekf_localizer.cli.arguments import (
    BAG_HELP,
    add_map_argument,
    add_parameter_arguments,
    add_topic_arguments,
    read_parameters,
    read_roles,
)
from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.findings import Finding, Level, Section, notes_as_findings, ranked

HAS_FINDINGS = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, nargs="?", metavar="BAG", help=BAG_HELP)
    add_map_argument(parser)
    add_parameter_arguments(parser)
    add_topic_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    findings: list[Finding] = []
    for title, facts, found in _sections(arguments):
        if facts:
            print(title, *(f"  {fact}" for fact in facts), "", sep="\n", flush=True)
        findings = ranked([*findings, *found])
    for finding in findings:
        print(finding)
    count = sum(finding.level > Level.OK for finding in findings)
    print(f"{count or 'No'} finding{'' if count == 1 else 's'}.")
    return HAS_FINDINGS if count else 0


def _sections(arguments: argparse.Namespace) -> Iterator[Section]:
    parameters = read_parameters(arguments)
    map_file = arguments.map or parameters.map_file
    landmark_map = load_map(Path(map_file)) if map_file else None
    if not arguments.bag:
        if not landmark_map:
            raise InputError("There is nothing to check. Give a BAG, --map MAP, or both.")
        yield check_map(landmark_map)
        return
    with open_bag(arguments.bag) as bag:
        try:
            roles = read_roles(arguments, bag, parameters)
        except InputError as error:
            if arguments.odom_topic or arguments.scan_topic or arguments.observations_topic:
                raise  # A fault of the command line, rather than of the bag.
            fault = Finding("topics", str(error), Level.ERROR)
            yield list_topics(bag, {})._replace(findings=[fault])
            if landmark_map:
                yield check_map(landmark_map)
        else:
            yield list_topics(bag, roles)
            yield from check_bag(bag, roles, parameters, landmark_map)
    yield Section("Bag", [], notes_as_findings(bag.notes))
