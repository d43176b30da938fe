"""File systems that tell a test of each write and delete: `watched://` and `watcheds3://`."""

import errno
import itertools
from contextlib import contextmanager
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem
from s3fs import S3FileSystem

_watchers = []


@contextmanager
def watching(watcher):
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def failing(chosen):
    """The disk is full for the paths that `chosen` accepts."""

    def watcher(path):
        if chosen(path):
            raise OSError(errno.ENOSPC, "No space left on device")

    return watching(watcher)


def at_turn(turn):
    """Chooses every change from this one on."""
    turns = itertools.count()
    return lambda path: next(turns) >= turn


def _tell(path):
    for watcher in _watchers:
        watcher(path)


class WatchedDisk(LocalFileSystem):
    protocol = "watched"

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("watched://"))

    def pipe_file(self, path, value, **options):
        Path(path).write_bytes(value[: len(value) // 2])  # what a failed write leaves
        _tell(path)
        super().pipe_file(path, value, **options)

    def rm(self, path, **options):
        _tell(path)
        super().rm(path, **options)


class WatchedS3(S3FileSystem):
    protocol = "watcheds3"

    async def _pipe_file(self, path, data, **options):
        _tell(path)
        return await super()._pipe_file(path, data, **options)

    async def _rm(self, path, **options):
        _tell(path)
        return await super()._rm(path, **options)


fsspec.register_implementation("watched", WatchedDisk)
fsspec.register_implementation("watcheds3", WatchedS3)
