import math

import numpy as np
import pytest

from ekf_localizer.bags.bag import open_bag
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.replay.evaluation import load_truth, read_truth_file
from test.bags.bags import write_bag
from test.messages import build

TABLE = [[1.0, 2.5, -3.0, 0.0], [2.0, 0.01, 4.0, math.pi / 2]]
PLAIN = "t,x,y,yaw\n1,2.5,-3,0\n2,0.01,4,1.5707963\n"
TUM = "1 2.5 -3 0.2 0 0 0 1\n2 1e-2 4 0.2 0 0 0.70711 0.70711\n"


def read(tmp_path, text):
    path = tmp_path / "truth.csv"
    path.write_bytes(text.encode())
    return read_truth_file(path)


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        "2024 run 3, by Vicon\n17\n\n" + PLAIN + ",,,\n\n",
        'Yaw [rad],note,"X (m)",Y,Time\n0,"a; b, c",2.5,-3,1\n1.5707963,,"0.01",4,2\n',
        TUM,
        "# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + TUM + "# the end\n",
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text):
    np.testing.assert_allclose(read(tmp_path, text), TABLE, atol=1e-6)


@pytest.mark.parametrize(
    "text", ["t,x,y\n1,2,3\n", "t,x,y,yaw\n1,2,3,nan\n", "t,x,y,yaw\n1,2,3,\n"]
)
def test_the_yaw_may_be_unknown(tmp_path, text):
    np.testing.assert_equal(read(tmp_path, text), [[1, 2, 3, np.nan]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t;x;y\n1;2,5;3\n", "line 2: x .*decimal"),
        ("t,x,y\n1,2,5,3,5\n", "line 2 has 5 values"),
        ("t,x,y\n1,2,3\n2,3\n", "line 3 has 2 values"),
        ("t,x,y\n1,2,north\n", "line 2: y is 'north'"),
        ("1,2,3,4\n", "no header"),
        ("", "no header"),
        ("t,x,y,yaw\n1,0,0,179\n2,0,0,-179\n", "degrees"),
        ("t,x,y,yaw (deg)\n1,0,0,3\n", "yaw"),
    ],
)
def test_an_unclear_table_is_refused_with_the_file_and_the_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=f"truth.csv.*{words}"):
        read(tmp_path, text)


def test_a_topic_gives_its_poses_in_the_order_of_their_stamps(tmp_path):
    stream = [("mocap", build.initial_pose(Pose(*row[1:]), row[0])) for row in reversed(TABLE)]
    with open_bag(write_bag(tmp_path / "bag", stream)) as bag:
        truth = load_truth("mocap", bag)
        with pytest.raises(InputError, match="Choose from /mocap"):
            load_truth("/vicon", bag)
    np.testing.assert_allclose(np.column_stack([truth.stamps, truth.poses]), TABLE)
