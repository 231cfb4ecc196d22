"""Packaging for colcon and for pip. What ROS also needs to know is read from package.xml."""

import os
import shutil
import sysconfig
from pathlib import Path
from xml.etree import ElementTree

import Cython
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

NAME = "ekf_localizer"
SHARED_FOLDERS = ("launch", "config", "gazebo")
MANIFEST = ElementTree.parse("package.xml")
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "binding": False,  # Or Cython 0.29 evaluates the annotations, and fails.
    "infer_types": True,
    "wraparound": False,
    "cdivision": True,
    "initializedcheck": False,
}


def files_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob("*") if path.is_file())


def compiled_modules() -> list[Extension]:
    """Return each module that has a .pxd of C types beside it."""
    sources = [path.with_suffix(".py") for path in sorted(Path(NAME).rglob("*.pxd"))]
    compiler = (os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc").split()[0]
    if os.name == "posix" and not shutil.which(compiler):
        raise FileNotFoundError(  # colcon would swallow the message of a SystemExit.
            f"{NAME} needs the C compiler {compiler}: sudo apt install gcc python3-dev"
        )
    # Ubuntu's Python asks only for -O2, which vectorizes few loops.
    flags = ["-O3", "-g0", "-w", "-fno-math-errno", "-fno-plt"] * (os.name == "posix")
    return cythonize(
        [
            Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=flags)
            for path in sources
        ],
        compiler_directives=DIRECTIVES,
        build_dir=f"build/cython-{Cython.__version__}",  # Or one would reuse the C of another.
        quiet=True,  # colcon parses what this file prints.
    )


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    ext_modules=compiled_modules(),
    options={"build_ext": {"parallel": os.cpu_count()}},
    package_data={"": ["py.typed", "*.pxd", "*.html", "*.css", "*.jinja", "templates/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        *((f"share/{NAME}/{folder}", files_in(folder)) for folder in SHARED_FOLDERS),
    ],
    install_requires=[
        "backports.zstd; python_version < '3.14'",
        "jinja2>=3.0",
        "lz4",
        "matplotlib>=3.5",
        "mcap>=1.6",
        "numpy>=1.21",
        "Pillow>=9.0",
        "PyYAML>=5.4",
        "rosbags>=0.11",
        "scipy>=1.8",
        "tqdm>=4.57",
        "transforms3d>=0.3.1",
    ],
    extras_require={
        "test": ["filterpy", "hypothesis", "pytest"],
        "lint": ["Cython", "mypy", "ruff", "types-PyYAML", "types-tqdm"],
    },
    entry_points={
        "console_scripts": [
            "ekf-localizer = ekf_localizer.cli.main:main",
            "localizer_node = ekf_localizer.cli.nodes:localizer",
            "simulator_node = ekf_localizer.cli.nodes:simulator",
            "route_driver_node = ekf_localizer.cli.nodes:route_driver",
        ]
    },
)
