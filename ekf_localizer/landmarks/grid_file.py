"""An occupancy grid's YAML file and its image, read as Nav2's map server reads them."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import quote, to_number, to_switch
from ekf_localizer.files.yaml_file import Table, Value
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.grid import UNKNOWN, Grid
from ekf_localizer.parameters.definitions import FARTHEST

MAX_CELLS = 100_000_000
GRID_KEYS = ("image", "resolution", "origin", "negate", "occupied_thresh", "free_thresh")
MODES = ("trinary", "scale", "raw")
# Pillow knows many more, and would run Ghostscript for one of them.
FORMATS = ("PPM", "PNG", "BMP", "JPEG", "TIFF", "GIF")
PGM_HEADER = re.compile(rb"P([25])" + 3 * rb"(?:\s|#[^\n]*\n)+([1-9]\d*)" + rb"\s")
LONGEST_HEADER = 4096  # bytes
GIVE_AN_IMAGE = "Give a whole PGM, PNG or BMP file."
FREE, OCCUPIED = 0, 100
WHITE = 255
UNKNOWN_SHADE = 205  # What map savers write for a cell that was never seen.


class GridFile(NamedTuple):
    grid: Grid
    image: Path


def is_grid(document: Table) -> bool:
    return any(name.strip().lower() in GRID_KEYS for name in document.names)


def parse_grid(document: Table, folder: Path) -> GridFile:
    """Return what a YAML file in `folder` describes. Other keys are ignored, as by Nav2."""
    fields: dict[str, Value] = {}
    for typed, value in document.items():
        if fields.setdefault(key := typed.strip().lower(), value) != value:
            raise InputError(f"{quote(key)} is given twice. Remove one.")
    if "walls" in fields or "landmarks" in fields:
        raise InputError(
            "mixes an occupancy grid's keys with walls or landmarks. Turn the grid into walls with "
            "`ekf-localizer convert`, and add to that map."
        )
    if missing := [key for key in GRID_KEYS if not fields.get(key)]:
        raise InputError(
            f"is an occupancy grid with no {', '.join(missing)}. "
            f"Give all of {', '.join(GRID_KEYS)}."
        )
    resolution = to_number("resolution", fields["resolution"], 1e-3, 10, "m")
    origin, values = _origin(fields["origin"]), _values_of_shades(fields)
    image = folder / str(fields["image"])
    shades, opaque = _read_image(image)
    # Nav2 saves `free_thresh: 0.25`, by which its own unknown cells are free. They tell a wall's
    # back from its face, so they stay unknown wherever a lighter shade is the floor.
    if values[UNKNOWN_SHADE] == FREE and shades.max() > UNKNOWN_SHADE:
        values[UNKNOWN_SHADE] = UNKNOWN
    cells = values[shades]
    if opaque is not None and _mode(fields) != "raw":
        cells[~opaque] = UNKNOWN
    return GridFile(Grid(cells[::-1], resolution, origin), image)


def _origin(value: Value) -> Pose:
    if not isinstance(value, list) or len(value) != 3:
        raise InputError(f"origin is {quote(value)}. Write [x, y, yaw], with decimal points.")
    x, y = (to_number("origin", part, -FARTHEST, FARTHEST, "m") for part in value[:2])
    return Pose(x, y, to_number("origin's yaw", value[2]))


def _mode(fields: dict[str, Value]) -> str:
    mode = str(fields.get("mode") or MODES[0]).strip().lower()
    if mode not in MODES:
        raise InputError(f"mode is {quote(mode)}. Write one of {', '.join(MODES)}.")
    return mode


def _values_of_shades(fields: dict[str, Value]) -> NDArray[np.int8]:
    """Return the cell's value for each of the 256 shades."""
    shades = np.arange(WHITE + 1)
    if _mode(fields) == "raw":
        return np.where(shades <= OCCUPIED, shades, UNKNOWN).astype(np.int8)
    free, occupied = (
        to_number(key, fields[key], 0, 1) for key in ("free_thresh", "occupied_thresh")
    )
    if free > occupied:
        raise InputError(f"free_thresh is {free:g}, above occupied_thresh. Swap them.")
    occupancy = (shades if to_switch("negate", fields["negate"]) else WHITE - shades) / WHITE
    values = np.full(len(shades), UNKNOWN, np.int8)  # Also in `scale`: a cost is no surface.
    values[occupancy >= occupied] = OCCUPIED
    values[occupancy <= free] = FREE
    return values


def _read_image(path: Path) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    """Return the shades, and where the image is opaque unless it has no transparency."""
    try:
        if not path.is_file():
            raise InputError(
                f"its image {path} is missing. Put it there, or mend `image`, which counts from "
                "the YAML file's folder."
            )
        with path.open("rb") as stream, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of large and of damaged images, both refused here.
            if header := PGM_HEADER.match(stream.read(LONGEST_HEADER)):
                return _decode_pgm(stream, header), None
            return _decode(Image.open(stream, formats=FORMATS))
    except UnidentifiedImageError as error:
        raise InputError(f"its image {path} cannot be read. {GIVE_AN_IMAGE}") from error
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"its image {path} is over the limit of {MAX_CELLS:,} cells. "
            "Crop it, or use larger cells."
        ) from error
    except (OSError, ValueError, SyntaxError) as error:  # Pillow's decoders raise all three.
        raise InputError(f"its image {path} cannot be read ({error}). {GIVE_AN_IMAGE}") from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_CELLS:
        raise Image.DecompressionBombError


def _decode_pgm(stream: BinaryIO, header: re.Match[bytes]) -> NDArray[np.uint8]:
    """Ubuntu 22.04's Pillow reads no PGM in text, and misreads one whose white is not 255."""
    kind, width, height, white = map(int, header.groups())
    _check_size(width, height)
    stream.seek(header.end())
    if kind == 2:
        levels = np.fromfile(stream, np.uint16, width * height, sep=" ")
    else:
        levels = np.fromfile(stream, np.uint8 if white <= WHITE else ">u2", width * height)
    if len(levels) < width * height:
        raise ValueError("it is cut short")
    shades = (np.arange(2**16) * WHITE / white).round().clip(max=WHITE).astype(np.uint8)
    return shades[levels.reshape(height, width)]


def _decode(image: Image.Image) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    _check_size(*image.size)
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip rather than scale.
        return (np.asarray(image) >> 8).astype(np.uint8), None
    if "A" in image.mode or "transparency" in image.info:
        shades, alpha = image.convert("RGBA").convert("LA").split()
        return np.asarray(shades), np.asarray(alpha) == WHITE
    return np.asarray(image.convert("L")), None
