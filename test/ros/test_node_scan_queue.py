from rclpy.node import Node
from rclpy.serialization import serialize_message

from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.ros.outputs import Outputs
from ekf_localizer.ros.session import LONGEST_LEAD, LONGEST_WAIT, ScanQueue, Session
from test.ros.rig import YARD, messages

PERIOD = 0.02


def serve(cost, count=500):
    """Return the delay of each scan that was applied, by its number, and how many were dropped."""
    now, sent, delays, drops = 0.0, 0, {}, []
    queue = ScanQueue(lambda: now, lambda: drops.append(now))
    while sent < count or queue:
        now = now if queue else max(now, sent * PERIOD)
        while sent < count and sent * PERIOD <= now:
            queue.put(sent)
            sent += 1
        for number in queue.take_turn():
            now += cost
            delays[number] = now - number * PERIOD
    return delays, len(drops)


def test_within_capacity_every_scan_is_applied_in_order():
    delays, dropped = serve(cost=0.9 * PERIOD)
    assert list(delays) == list(range(500))
    assert dropped == 0


def test_past_capacity_the_delay_stays_bounded_and_the_newest_is_kept():
    cost = 3 * PERIOD
    delays, dropped = serve(cost)
    assert max(delays.values()) <= LONGEST_WAIT + 3 * cost
    assert len(delays) + dropped == 500
    assert len(delays) >= 500 / 3
    assert 499 in delays


def test_odometry_has_to_wait_once_it_is_far_ahead_of_the_oldest_scan(executor):
    node, pipeline = Node("session"), Pipeline(YARD.landmark_map, Parameters())
    session = Session(node, pipeline, Outputs(node, pipeline))
    callbacks = {each.topic_name: each.callback for each in node.subscriptions}
    first_scan = next(sent.arrival for sent in messages() if sent.topic == "scan")
    for arrival, topic, message in messages():
        if topic in ("odom", "scan"):
            callbacks[f"/{topic}"](serialize_message(message))
        if session.are_scans_behind():
            overtaken_at = arrival
            break
    assert abs(overtaken_at - first_scan - LONGEST_LEAD) <= 1 / YARD.odometer.rate
    while session.apply_scans():
        pass
    assert not session.are_scans_behind()
    session.close()
    node.destroy_node()
