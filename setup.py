"""Packaging for colcon and for pip. What ROS also needs to know is read from package.xml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "ekf_localizer"
SHARED_FOLDERS = ("launch", "config", "gazebo")
MANIFEST = ElementTree.parse("package.xml")


def files_in(folder: str) -> list[str]:
    return sorted(str(path) for path in Path(folder).glob("*") if path.is_file())


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["py.typed", "*.html", "*.css", "*.jinja", "templates/*"]},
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
        "numpy>=1.21",
        "Pillow>=9.0",
        "PyYAML>=5.4",
        "rosbags>=0.11",
        "scipy>=1.8",
        "tqdm>=4.57",
    ],
    extras_require={
        "test": ["filterpy", "hypothesis", "pytest"],
        "lint": ["mypy", "ruff", "types-PyYAML", "types-tqdm"],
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
