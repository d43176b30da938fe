"""Writing a report, table or figure whole or not at all."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _descriptor(path: Path) -> int | None:
    """The number of the already open file that a path such as /dev/stdout names."""
    if numbered := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d+)", str(path)):
        return int(numbered[1])
    return {"/dev/stdout": 1, "/dev/stderr": 2}.get(str(path))


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or an open file, which is written to and not replaced."""
    special = path.exists() and not path.is_file() and not path.is_dir()
    return special or _descriptor(path) is not None


def check_replaceable(path: Path) -> None:
    """Raise the OSError that `replacing` would meet, and change nothing."""
    if is_stream(path):
        return
    with suppress(FileNotFoundError):  # renaming would get round a file's write protection
        os.close(os.open(path, os.O_WRONLY))
    tempfile.TemporaryFile(dir=path.resolve().parent).close()


def _send(draft: Path, stream: Path) -> None:
    number = _descriptor(stream)  # opened anew, a redirected stdout would lose what it holds
    with open(stream if number is None else os.dup(number), "wb") as file:
        file.write(draft.read_bytes())


def _swap(draft: Path, target: Path) -> None:
    with open(draft, "ab") as file:
        os.fsync(file.fileno())  # some disks say only now that they are full
    if target.exists():
        with suppress(OSError, LookupError, AttributeError):  # not every user or system may
            shutil.chown(draft, group=target.stat().st_gid)
            shutil.chown(draft, user=target.stat().st_uid)
        shutil.copymode(target, draft)
    os.replace(draft, target)


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """A draft of the same name to write to, which takes the place of `path` if all goes well."""
    given = Path(path).expanduser()
    try:
        check_replaceable(given)
        stream, target = is_stream(given), given.resolve()  # a symbolic link stays one
        beside = None if stream else target.parent
        with tempfile.TemporaryDirectory(prefix=".gccm-", dir=beside) as folder:
            draft = Path(folder, given.name)
            yield draft
            if stream:
                _send(draft, given)
            else:
                _swap(draft, target)
    except OSError as error:
        named = type(error)(f"cannot write {path}: {error.strerror or error}")
        named.errno = error.errno
        raise named from None
