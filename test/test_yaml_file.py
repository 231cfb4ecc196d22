import os
import subprocess
import sys

import pytest
import yaml

from ekf_localizer.errors import InputError
from ekf_localizer.files.yaml_file import Limits, Table, read_yaml

LIMITS = Limits(mebibytes=1, entries=100, values=10_000)


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "file.yaml").write_text(text)
        return read_yaml(tmp_path / "file.yaml", LIMITS)

    return read_text


def plain(value):
    if isinstance(value, Table):
        return {name: plain(child) for name, child in value.items()}
    return [plain(child) for child in value] if isinstance(value, list) else value


def laughs(first, form):
    """Thirty levels of aliases, each of which repeats the one before nine times."""
    levels = (f"a{n + 1}: &a{n + 1} " + form % ", ".join([f"*a{n}"] * 9) for n in range(30))
    return "\n".join([f"a0: &a0 {first}", *levels])


def test_aliases_and_merges_mean_what_they_do_to_pyyaml(read):
    text = """
    a: &a {p: one, q: two}
    b: &b {q: three, r: [&s four, *s, ~, "null"]}
    c: {p: five, <<: [*a, *b]}
    d: *b
    """
    assert plain(read(text)) == yaml.safe_load(text)


def test_scalars_stay_as_they_were_typed(read):
    assert read("[010, no, 1:30, 1e-2, 2024-01-01]") == ["010", "no", "1:30", "1e-2", "2024-01-01"]


def test_a_repeated_key_is_kept_for_the_reader_to_judge(read):
    assert list(read("{x: 1, x: 2}").items()) == [("x", "1"), ("x", "2")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a:\n\tb: 1", "line 2: not valid YAML.*tabs"),
        ("a: [1, 2\nb: 3", "line 1 to 2: not valid YAML"),
        ("a: 1\n---\nb: 2", "several YAML documents"),
        ("a: &a [*a]", "no anchor 'a'"),
        ("{[1]: 2}", "not text"),
        ("{<<: 1}", "alias of a mapping"),
        ("a: \0", "not UTF-8 text"),
        ("- 1\n" * 101, "limit of 100 entries"),
        ("\n".join(["- &a0 []", *(f"- &a{n + 1} [*a{n}]" for n in range(33))]), "32 levels"),
    ],
)
def test_what_is_refused_is_explained(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


CAPPED_LOAD = """
import resource, sys
from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.parameters.parameter_file import load_parameter_file
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    for load in (load_map, load_parameter_file):
        try:
            load(path)
        except InputError as error:
            print(error)
"""


def test_files_past_the_real_limits_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    texts = {
        "aliases": laughs("[x]", "[%s]"),
        "merges": laughs("{x: 1}", "{<<: [%s]}"),
        "nesting": "- " * 500_000,
        "landmarks": "landmarks:\n- &a {x: 1, y: 2}\n" + "- *a\n" * 200_000,
        "size": "",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    with (tmp_path / "size").open("wb") as stream:
        stream.truncate(2**32)
    command = [sys.executable, "-c", CAPPED_LOAD, *(tmp_path / name for name in texts)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    messages = subprocess.check_output(command, text=True, env=environment).splitlines()
    assert len(messages) == 2 * len(texts)
    assert all("over the limit of" in message for message in messages)
