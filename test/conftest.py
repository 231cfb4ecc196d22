"""Under `colcon test`, what needs a package that rosdep does not install skips, and says which."""

import sys

import pytest

NOT_FROM_ROSDEP = {"filterpy", "lz4", "matplotlib", "mcap", "rosbags", "tqdm"}


class SkipWhatIsMissing:
    """The last of the import system's finders, so it hears only of what no other has found."""

    @staticmethod
    def find_spec(name, *_):
        if name in NOT_FROM_ROSDEP:
            pytest.skip(f"needs {name}, which `make setup` installs", allow_module_level=True)


sys.meta_path.append(SkipWhatIsMissing)
