"""Where raw data comes from: the ``GTREE_DATA`` folder, or a download with a checksum."""

import os
from dataclasses import dataclass
from pathlib import Path

from gtree.support.cache import cache_folder
from gtree.support.files import PathLike
from gtree.support.progress import announce


@dataclass(frozen=True)
class RawFile:
    """One file of a data set.

    Attributes:
        path: The file's path below ``GTREE_DATA`` or the download folder.
        sha256: The file's checksum, or ``None`` if its reader checks the content instead.
        url: A fixed address of the file, or of a zip archive that holds it.
        member: The file's name in the archive.
        archive_sha256: The archive's checksum.
    """

    path: str
    sha256: str | None
    url: str
    member: str | None = None
    archive_sha256: str | None = None


def github(repository: str, commit: str, path: str) -> str:
    """Return the address of a file on GitHub at a fixed commit."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def fetch(file: RawFile, root: PathLike | None = None) -> Path:
    """Return the path of a raw file: below ``root`` or ``GTREE_DATA``, or else after a download.

    Downloads go to gtree's cache folder, so the other two folders may be read-only.
    """
    root = root or os.environ.get("GTREE_DATA")
    if root and (local := Path(root).expanduser() / file.path).is_file():
        return local

    import pooch

    target = cache_folder() / "downloads" / file.path
    name = file.url.rpartition("/")[2] if file.member else target.name
    if not (target.parent / name).exists():
        announce(f"Downloading {file.url}")
    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")
    try:
        found = pooch.retrieve(
            file.url,
            known_hash=file.sha256 and f"sha256:{file.archive_sha256 or file.sha256}",
            fname=name,
            path=target.parent,
            processor=pooch.Unzip([file.member]) if file.member else None,
        )
    except (OSError, ValueError) as error:
        raise ValueError(
            f"Could not download {file.url}: {error} "
            f"To use a copy, set GTREE_DATA to a folder that holds {file.path}."
        ) from None
    finally:
        logger.setLevel(level)
    return Path(found[0] if file.member else found)
