"""A case's images: files beside the corpus or sealed with it, and data that is written out. Nothing is fetched."""

import base64
import binascii
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from twosided.readers import limits
from twosided.readers.problems import RowError, ShapeError, list_names
from twosided.readers.values import is_blank, json_in
from twosided.records import Image

_START = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)
IMAGE_NAME = re.compile(r"\.(png|jpe?g|gif|webp|bmp|tiff?|svg|hei[cf]|avif)\Z", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_DATA = re.compile(r"data:[^,]{0,100};base64,")
_HINT = 'Name a file beside the corpus, or several as ["a.png", "b.png"]. No URL is fetched.'


class ImagePlaces(NamedTuple):
    """Where one file's images are looked for."""

    folder: Path | None = None  # The file's own.
    root: Path | None = None  # The corpus's, which no path may leave.
    sealed: Mapping[str, bytes] = {}


def media_type(data: bytes) -> str | None:
    start = _START.match(data)
    return f"image/{start.lastgroup}" if start else None


def place_in(folder: Path, name: str, root: Path | None = None) -> Path | None:
    """The path of an image, unless its name or a link leads out of the root, or to something hidden."""
    try:
        inside = (folder / name).resolve().relative_to((root or folder).resolve())
    except (ValueError, OSError, RuntimeError):
        return None
    hidden = any(part.startswith(".") for part in inside.parts)
    return None if hidden or PureWindowsPath(name).anchor else folder / name


class Images:
    """Reads each file once, however many cases name it."""

    def __init__(self) -> None:
        self.places = ImagePlaces()
        self.named: dict[str, Image] = {}  # By the names that the latest input calls them.
        self.files: dict[Path, Image] = {}  # Those that came from the disk.
        self._size = 0

    def start_file(self, places: ImagePlaces) -> None:
        """Two inputs can mean different images by one name."""
        self.places, self.named = places, {}

    def parse(self, value: object) -> tuple[Image, ...] | None:
        """A cell of the `images` column."""
        if is_blank(value):
            return None
        value = json_in(value)
        if isinstance(value, list | tuple):
            if not any(self._is_meant(one) or _URL.match(str(one)) for one in value):
                raise ShapeError(f"holds no image. {_HINT}")
            return tuple(map(self.read, value))
        if not self._is_meant(value) or (isinstance(value, str) and _URL.match(value.strip())):
            raise ShapeError(f"is not the name of an image file. {_HINT}")
        return (self.read(value),)

    def _is_meant(self, value: object) -> bool:
        if isinstance(value, Mapping):
            return "bytes" in value or "path" in value
        if not isinstance(value, str):
            return isinstance(value, bytes | Image)
        name = _tidy(value)
        if IMAGE_NAME.search(name) or _DATA.match(value) or name in self.places.sealed:
            return True
        path = self.places.folder and place_in(self.places.folder, name, self.places.root)
        return path is not None and is_image_file(path)

    def read(self, given: object) -> Image:
        """From a file's name, a data URL, bytes, or the `bytes` and `path` of a Hugging Face data set."""
        if isinstance(given, Mapping):
            given = given.get("bytes") or given.get("path")
        if isinstance(given, Image):
            return given
        if isinstance(given, bytes):
            return _image(given, "an image")
        if not isinstance(given, str) or not given.strip():
            raise RowError(f"has an image that is blank, or not a file's name. {_HINT}")
        if header := _DATA.match(given):
            return from_base64(given[header.end() :])
        if _URL.match(given.strip()):
            raise RowError("has an image's URL, and none is ever fetched. Save the image beside the corpus.")
        name = _tidy(given)
        if name not in self.named:
            self.named[name] = self._file(name, f"the image {list_names([name])}")
        return self.named[name]

    def _file(self, name: str, what: str) -> Image:
        if name in self.places.sealed:
            return self._counted(_image(self.places.sealed[name], what))
        path = self._path(name, what)
        if path not in self.files:
            self.files[path] = self._counted(_image(_content(path, what), what))
        return self.files[path]

    def _counted(self, image: Image) -> Image:
        if self._size + len(image.data) > limits.IMAGES_BYTES:
            raise RowError(
                f"takes the corpus's images over {limits.IMAGES_BYTES // limits.MB} MB, which is the limit. "
                "Scale them down, or split the corpus."
            )
        self._size += len(image.data)
        return image

    def _path(self, name: str, what: str) -> Path:
        if self.places.folder is None:
            raise RowError(f"names {what}, and this input has no folder to find it in. Save it as a file.")
        path = place_in(self.places.folder, name, self.places.root)
        if path is None:
            raise RowError(
                f"names {what}, whose path is absolute, hidden, or leads out of the corpus's folder. "
                "Copy the image into that folder, and name it from there."
            )
        return path


def _content(path: Path, what: str) -> bytes:
    try:
        if not path.is_file():
            raise RowError(
                f"names {what}, which is not beside the corpus. Check the name, or pass --map images= to "
                "send no images."
            )
        with path.open("rb") as file:
            return file.read(limits.CASE_IMAGE_BYTES + 1)
    except OSError as error:
        raise RowError(f"names {what}, which cannot be read: {error.strerror}.") from None


def is_image_file(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return media_type(file.read(16)) is not None
    except OSError:
        return False


def from_base64(text: object) -> Image:
    try:
        return _image(base64.b64decode("".join(str(text).split()), validate=True), "an image")
    except (binascii.Error, ValueError) as error:
        if isinstance(error, RowError):
            raise
        raise RowError("has an image whose base64 is damaged or cut short.") from None


def check_size(images: tuple[Image, ...]) -> None:
    if len(images) > limits.CASE_IMAGES or sum(len(i.data) for i in images) > limits.CASE_IMAGE_BYTES:
        raise RowError(
            f"a case has at most {limits.CASE_IMAGES} images, of {limits.CASE_IMAGE_BYTES // limits.MB} MB "
            "together. Scale them down, or use fewer."
        )


def _tidy(name: str) -> str:
    """One spelling of a path, whichever system it was typed on."""
    return posixpath.normpath(name.strip().replace("\\", "/"))


def _image(data: bytes, what: str) -> Image:
    if len(data) > limits.CASE_IMAGE_BYTES:
        raise RowError(f"has {what}, which is over the limit of {limits.CASE_IMAGE_BYTES // limits.MB} MB.")
    kind = media_type(data)
    if kind is None:
        raise RowError(f"has {what}, whose content is not PNG, JPEG, GIF or WebP. Save it as one of these.")
    return Image(kind, data)
