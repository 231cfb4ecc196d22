"""Small bags of every kind, written for a test."""

from mcap.writer import Writer
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from test.messages.build import STORE

TF = "tf2_msgs/msg/TFMessage"
KINDS = {
    "mcap": (rosbag2.StoragePlugin.MCAP, None),
    "mcap with zstd chunks": (rosbag2.StoragePlugin.MCAP, rosbag2.CompressionMode.STORAGE),
    "sqlite": (rosbag2.StoragePlugin.SQLITE3, None),
    "zstd file": (rosbag2.StoragePlugin.SQLITE3, rosbag2.CompressionMode.FILE),
    "zstd messages": (rosbag2.StoragePlugin.SQLITE3, rosbag2.CompressionMode.MESSAGE),
}


def write_bag(path, stream, kind="mcap"):
    """Write (topic, message) pairs as a rosbag2 folder. Bytes stand for a message of that topic."""
    plugin, compression = KINDS[kind]
    writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
    if compression:
        writer.set_compression(compression, rosbag2.CompressionFormat.ZSTD)
    _write(writer, stream, STORE, STORE.serialize_cdr)
    return path


def write_mcap(path, stream, **options):
    """Write a lone file with mcap's own writer, and a topic whose definition is not known."""
    with path.open("wb") as file:
        writer = Writer(file, **{"chunk_size": 20_000, **options})
        writer.start("ros2")
        channels = {}
        for encoding in ("", "unknown"):
            schema = writer.register_schema("acme/msg/Odd", encoding, b"")
            writer.add_message(writer.register_channel("/odd", "cdr", schema), 0, b"odd", 0)
        for count, (topic, message) in enumerate(stream, 1):
            if topic not in channels:
                schema = writer.register_schema(message.__msgtype__, "ros2msg", b"")
                channels[topic] = writer.register_channel(f"/{topic}", "cdr", schema)
            data = bytes(STORE.serialize_cdr(message, message.__msgtype__))
            writer.add_message(channels[topic], count * 1_000_000, data, 0)
        writer.finish()
    return path


def write_ros1_bag(path, stream, compression=None):
    store = get_typestore(Stores.ROS1_NOETIC)
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    for _, message in stream:
        for stamped in getattr(message, "transforms", [message]):
            stamped.header.seq = 0
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    writer.chunk_threshold = 20_000
    _write(writer, stream, store, store.serialize_ros1)
    return path


def _write(writer, stream, store, serialize):
    connections = {}
    with writer:
        for count, (topic, message) in enumerate(stream, 1):
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    f"/{topic}", message.__msgtype__, typestore=store
                )
            raw = isinstance(message, bytes)
            data = message if raw else serialize(message, message.__msgtype__)
            writer.write(connections[topic], count * 1_000_000, data)
