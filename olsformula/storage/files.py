"""The file: strict JSON with a format, a version and a checksum, written atomically."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, TypeAlias

from olsformula.errors import DataError

FORMAT = "olsformula"
VERSION = 1

PathLike: TypeAlias = str | os.PathLike[str]


def write_document(path: PathLike, content: Any) -> None:
    """Write the file atomically: a reader finds the old file or the new one, and never a part."""
    target = _checked(path).resolve()
    if not target.parent.is_dir() or target.is_dir():
        raise DataError(f"cannot save to {os.fspath(path)!r}: name a file in a folder that exists")
    document = {"format": FORMAT, "version": VERSION, "sha256": checksum(content), "content": content}
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".saving-") as folder:
        draft = Path(folder, target.name)
        with draft.open("w", encoding="ascii") as file:
            file.write(json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n")
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def read_document(path: PathLike) -> Any:
    """The content of a file that is whole, unchanged, and of a version that is known."""
    source = _checked(path)
    name = repr(os.fspath(source))
    foreign = DataError(f"{name} is not a saved fit. load() reads the files that fit.save() writes")
    with source.open("rb") as file:
        opening = file.read(4096)
        if not opening:
            raise DataError(f"{name} is empty. Save the fit again")
        if not opening.lstrip().startswith(b"{"):  # spares reading a large file of data
            raise foreign
        text = opening + file.read()
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        raise DataError(f"{name} is cut short, or is not a saved fit: it is not whole JSON") from None
    if document.get("format") != FORMAT:
        raise foreign
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise damaged(path, "it has no valid format version")
    if version > VERSION:
        raise DataError(
            f"{name} has format version {version}, which is newer than the {VERSION} that this olsformula reads. "
            "Upgrade olsformula"
        )
    if document.get("sha256") != checksum(document.get("content")):
        raise damaged(path, "it was changed after it was saved")
    return document["content"]


def checksum(content: Any) -> str:
    """It does not depend on the file's spacing, or on the order of an object's keys."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def damaged(path: PathLike, reason: str) -> DataError:
    return DataError(f"{os.fspath(path)!r} is damaged: {reason}. Save the fit again")


def _checked(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"path must be the name of a file, such as 'fit.json', not a {type(path).__name__}")
    return Path(path).expanduser()
