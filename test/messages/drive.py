"""A short simulated drive, as messages to spoil and then feed to a pipeline."""

from dataclasses import replace
from functools import cache

import numpy as np

from ekf_localizer.bags.topics import Role
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import InitialPose, Parameters
from ekf_localizer.replay.evaluation import compare, score
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Truth
from ekf_localizer.simulation.catalogue import make_scenario
from test.gyro import gyro_rates
from test.messages.build import MAKER, imu, tf

ROLES = {
    "odom": Role.ODOMETRY,
    "scan": Role.SCAN,
    "cloud": Role.OBSERVATIONS,
    "imu": Role.IMU,
    "tf": Role.TF,
    "tf_static": Role.STATIC_TF,
    "initialpose": Role.INITIAL_POSE,
}
SCENARIO = replace(make_scenario("yard", seed=1), duration=8.0)
SETTLED = 2.0  # s


def messages(scenario=SCENARIO):
    """Return new (topic, message) pairs, in the order of arrival."""
    return [(sent.topic, sent.message) for sent in MAKER.stream(scenario)]


def with_gyro(scenario=SCENARIO, until=np.inf):
    """As `messages`, with that gyro on `imu`."""
    stream = [(0.0, "tf_static", tf("base_link", "imu", rpy=(np.pi, 0.0, 0.0)))]
    stream += [(at, "imu", imu(at, (0.0, 0.0, rate))) for at, rate in gyro_rates(scenario, until)]
    return [sent[1:] for sent in sorted([*stream, *MAKER.stream(scenario)], key=lambda it: it[0])]


def on(topic, stream):
    return [message for name, message in stream if name == topic]


def new_pipeline(scenario=SCENARIO, **parameters):
    start = {"set_initial_pose": True, "initial_pose": InitialPose(*scenario.initial_pose)}
    return Pipeline(scenario.landmark_map, Parameters(**start | parameters))


def run_of(stream, pipeline=None, scenario=SCENARIO):
    stamps = scenario.start_stamp + np.arange(SETTLED, scenario.duration, 0.1)
    truth = Truth(stamps, scenario.truth(stamps))
    return replay(stream, ROLES, pipeline or new_pipeline(scenario), truth)


def accuracy(stream, pipeline=None, scenario=SCENARIO):
    return score(compare(run_of(stream, pipeline, scenario)))


@cache
def clean_accuracy():
    return accuracy(messages())
