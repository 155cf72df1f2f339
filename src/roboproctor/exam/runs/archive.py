"""The file that `submit` writes: its layout and limits, and how one from a stranger is unpacked.

It is a ZIP file of a run folder and `HEADER`. That file is unpacked too, and marks the folder as untrusted.
"""

import fcntl
import hashlib
import io
import os
import re
import shlex
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from roboproctor import __version__
from roboproctor.errors import BadInput
from roboproctor.host.paths import submission_cache

HEADER, FORMAT = "roboproctor-submission.json", 1
MAX_ARCHIVE_BYTES, MAX_UNPACKED_BYTES, MAX_FILE_BYTES = 2 * 2**30, 8 * 2**30, 512 * 2**20
MAX_ENTRIES = 300_000
"""Of files, and again of folders."""
MAX_RATIO, RATIO_FROM_BYTES = 100, 32 * 2**20
"""An archive may unpack to `MAX_RATIO` times its size, or to `RATIO_FROM_BYTES` if that is more."""
MAX_NAME_BYTES, MAX_DEPTH = 1500, 30
_MAX_LISTING_BYTES, _MAX_HEADER_BYTES = 64 * 2**20, 2**16

MEMBER = re.compile(
    r"(transfer/)?(run\.json|stored\.jsonl|spending\.jsonl|methods/labels\.json|diagnoses/\w+\.json"
    r"|attempts(/[^/]+){5}/(record\.json|TASK\.md|actions\.npy|track\.npz|calls\.jsonl|tools\.jsonl"
    r"|transcript\.json|output\.txt|worker\.log|images/\w+\.(png|jpg|gif|webp)|workspace/.+))"
)
"""The files of a run that an archive may hold. Nothing derived is among them: a video could show anything."""
_OTHER_ZIP_FILES = (".xlsx", ".xlsm", ".ods", ".npz")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError, OverflowError)


class SubmissionHeader(msgspec.Struct, frozen=True):
    """The content of `HEADER`: the version of the archive's layout, and the release that wrote it."""

    format: int
    roboproctor: str = __version__


class _Refusal(Exception):
    """Why an archive is refused, as the end of a sentence."""


class _BoundedReader(io.BufferedReader):
    """Refuses one huge read. `zipfile` reads and parses a whole listing before its length can be checked."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _MAX_LISTING_BYTES:
            raise _Refusal(f"its list of files is over the limit of {_MAX_LISTING_BYTES >> 20} MB")
        return super().read(size)


def is_archive(path: Path) -> bool:
    """Return whether a path is a file that is meant as a submission, whether or not it is a sound one."""
    if not os.path.isfile(path) or path.suffix.lower() in _OTHER_ZIP_FILES:  # noqa: PTH113
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".zip" or file.read(4) == b"PK\3\4"


def submissions_in(folder: Path) -> list[Path]:
    """Return the files right inside a folder that are named as submissions."""
    return sorted(file for file in folder.glob("*.zip") if file.is_file())


def publish_command(folder: Path) -> str:
    """Return the shell command that publishes `submissions_in(folder)`, for a message that advises it."""
    return f"roboproctor publish {shlex.quote(str(folder))}/*.zip -o site"


def is_unpacked(folder: Path) -> bool:
    """Return whether a folder came out of a submission, or lies inside one that did."""
    return any(os.path.lexists(one / HEADER) for one in (folder, *folder.parents))


def is_safe_name(name: str) -> bool:
    """Return whether a name is a relative path that stays inside its folder, on any system."""
    parts = name.split("/")
    return (
        name.isprintable()
        and "\\" not in name
        and len(name.encode()) <= MAX_NAME_BYTES
        and len(parts) <= MAX_DEPTH
        and all(part not in ("", ".", "..") and len(part.encode()) <= 255 for part in parts)
    )


def exceeds_ratio(unpacked: int, packed: int) -> bool:
    """Return whether an archive of `packed` bytes may not unpack to `unpacked` bytes."""
    return unpacked > max(RATIO_FROM_BYTES, MAX_RATIO * packed)


def broken_limit(members: Sequence[zipfile.ZipInfo], packed: int) -> str | None:
    """Return the limit that an archive of `packed` bytes breaks, as the end of a sentence, or None."""
    total = sum(member.file_size for member in members)
    if packed > MAX_ARCHIVE_BYTES:
        return f"it is over the limit of {MAX_ARCHIVE_BYTES >> 30} GB"
    if len(members) > MAX_ENTRIES:
        return f"it has {len(members):,} files, and the limit is {MAX_ENTRIES:,}"
    if large := [member.filename for member in members if member.file_size > MAX_FILE_BYTES]:
        return f"{large[0][:200]!a} is over the limit of {MAX_FILE_BYTES >> 20} MB for one file"
    if total > MAX_UNPACKED_BYTES:
        return f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB"
    if exceeds_ratio(total, packed):
        return f"it unpacks to {total // packed} times its size, and the limit is {MAX_RATIO}"
    return None


def unpacked(path: Path) -> Path:
    """Return the folder in the cache that holds a submission's run, and unpack it there on first use.

    The folder is known by the file's content, so two files of one name never share it.

    Raises:
        BadInput: The file is damaged, breaks a limit, holds what no submission does, or has a newer format.
    """
    with _refusing(path), _BoundedReader(io.FileIO(path)) as file:
        if why := broken_limit([], size := os.fstat(file.fileno()).st_size):
            raise _Refusal(why)
        home = submission_cache() / f"submission-{hashlib.file_digest(file, 'sha256').hexdigest()[:32]}"
        final = home / (re.sub(r"[^\w.-]", "-", path.stem)[:60].strip(".") or "run")
        if not final.is_dir():
            with zipfile.ZipFile(file) as archive:
                _unpack_once(archive, _checked_members(archive, size), final)
    return final


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except _Refusal as why:
        raise BadInput(f"{path} is refused as a submission: {why}.") from None
    except (*_ZIP_ERRORS, ValueError) as error:
        raise BadInput(
            f"{path} is damaged, or is not a submission: {str(error)[:200]}. Ask for the file that "
            "`roboproctor submit RUN -o FILE` wrote."
        ) from None


def _checked_members(archive: zipfile.ZipFile, size: int) -> list[zipfile.ZipInfo]:
    """Return an archive's files, once its listing and its header have passed every check."""
    if why := broken_limit(archive.infolist(), size):
        raise _Refusal(why)
    folders: set[str] = set()
    for member in archive.infolist():
        name = member.orig_filename.removesuffix("/")
        if not is_safe_name(name):
            raise _Refusal(f"the name {name[:200]!a} is not a plain path inside the run")
        if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _Refusal(f"{name[:200]!a} is a link or a device")
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise _Refusal(f"{name[:200]!a} is encrypted, or compressed otherwise than by deflate")
        if not 0 <= member.header_offset < size:
            raise zipfile.BadZipFile("a file is listed outside the archive")
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
        if len(folders) > MAX_ENTRIES:
            raise _Refusal(f"it has more than {MAX_ENTRIES:,} folders")
    files = [member for member in archive.infolist() if not member.is_dir()]
    names = {member.filename for member in files}
    if HEADER not in names or archive.getinfo(HEADER).file_size > _MAX_HEADER_BYTES:
        raise _Refusal(f"it has no {HEADER}. Make it with `roboproctor submit RUN -o FILE`")
    with archive.open(HEADER) as header:
        try:
            version = msgspec.json.decode(header.read(_MAX_HEADER_BYTES), type=SubmissionHeader).format
        except (msgspec.DecodeError, RecursionError) as error:
            raise _Refusal(f"its {HEADER} cannot be read ({error})") from None
    if version > FORMAT:
        raise _Refusal(f"it has format {version}, and this release reads up to {FORMAT}. Upgrade roboproctor")
    if len(names) < len(files) or names & folders:
        raise _Refusal("it has two entries of one name")
    if foreign := sorted(name for name in names - {HEADER} if not MEMBER.fullmatch(name)):
        raise _Refusal(f"it holds {foreign[0][:200]!a}, which submit never writes")
    if "run.json" not in names:
        raise _Refusal("it has no run.json")
    return files


def _unpack_once(archive: zipfile.ZipFile, members: Sequence[zipfile.ZipInfo], final: Path) -> None:
    """Unpack the members to `final`, whole or not at all, unless another command has done so meanwhile."""
    home = final.parent
    home.parent.mkdir(parents=True, exist_ok=True)
    with home.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if final.is_dir():
            return
        draft = home / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            # The header goes first, so that even what a kill leaves behind is marked as untrusted.
            for member in sorted(members, key=lambda member: member.filename != HEADER):
                target = draft / member.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as source, target.open("xb") as copy:
                    shutil.copyfileobj(source, copy)  # `zipfile` yields no more than the listed size.
                if target.name == "track.npz":
                    _check_track(target, member.filename)
            draft.rename(final)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            if home.is_dir() and not any(home.iterdir()):
                home.rmdir()


def _check_track(file: Path, name: str) -> None:
    """Refuse a track that is too large once it is read, since it is an archive itself."""
    try:
        with _BoundedReader(io.FileIO(file)) as opened, zipfile.ZipFile(opened) as track:
            arrays = track.infolist()
    except (*_ZIP_ERRORS, ValueError, OSError):
        return  # `verify` names a damaged track as its attempt's fault.
    plain = all(one.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in arrays)
    if not plain or sum(one.file_size for one in arrays) > MAX_FILE_BYTES:
        raise _Refusal(f"{name[:200]!a} may unpack to more than the limit of {MAX_FILE_BYTES >> 20} MB")
