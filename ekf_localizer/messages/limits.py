"""The most that is taken from a robot. Past a limit, the message is dropped and counted."""

MAX_BEAMS = 50_000
MAX_OBSERVATIONS = 1_000
MAX_SENSORS = 16
MAX_FRAMES = 10_000
MAX_CHAIN_LINKS = 100

# Messages for each second of their own stamps.
MAX_ODOMETRY_RATE = 2_000
MAX_GYRO_RATE = 4_000
MAX_SENSOR_RATE = 500

MAX_SPEED = 150.0  # m/s
MAX_YAW_RATE = 30.0  # rad/s
MAX_RANGE = 10_000.0  # m
MAX_MOUNT_DISTANCE = 1_000.0  # m
MAX_COORDINATE = 1e8  # m; ten times the largest in UTM
