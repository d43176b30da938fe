"""A cache in any state costs at most a recompile. Each run is a process with a real folder."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

PROGRAM = """
import resource, sys
from gccm_xr.kernels.compiler import kernel

@kernel
def double(value):
    return 2 * value

if sys.argv[1:]:  # a write fails after this many bytes, as on a disk that fills up
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
print(double(3), double(0.25), len(double.stats.cache_misses))
"""


@pytest.fixture
def run(tmp_path):
    """Run the program, check its answers, and return how often it compiled, and its log."""
    (tmp_path / "tiny.py").write_text(PROGRAM)

    def run(*words, prefix=()):
        folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME"], str(tmp_path / "cache"))
        command = [*prefix, sys.executable, "-B", tmp_path / "tiny.py", *map(str, words)]
        done = subprocess.run(command, env=os.environ | folders, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        *answers, compilations = done.stdout.split()
        assert answers == ["6", "0.5"]
        return int(compilations), done.stderr

    return run


def with_a_hole(content):
    """Zeros in the middle, which leave a pickle of machine code readable."""
    third = len(content) // 3
    return content[:third] + bytes(third) + content[2 * third :]


DAMAGE = {
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "garbage": lambda path: path.write_bytes(b"not a pickle" * 50),
    "hole": lambda path: path.write_bytes(with_a_hole(path.read_bytes())),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize(("pattern", "lost"), [("*.nbi", 2), ("*.1.nbc", 1)])
def test_a_damaged_cache_heals(run, tmp_path, pattern, lost):
    run()
    (path,) = tmp_path.rglob(pattern)
    for name, damage in DAMAGE.items():
        damage(path)
        assert run() == (lost, ""), name
        assert run() == (0, ""), name


def test_code_for_other_arguments_is_not_run(run, tmp_path):
    run()
    for_ints, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_ints.read_bytes())
    assert run() == (1, "")
    assert run() == (0, "")


@pytest.mark.parametrize(("room", "indexes"), [(0, 0), (2000, 1)])
def test_a_full_disk_is_reported_once(run, tmp_path, room, indexes):
    for _ in range(2):
        compilations, log = run(room)
        assert (compilations, log.count("set NUMBA_CACHE_DIR")) == (2, 1)
    assert [path.suffix for path in tmp_path.glob("cache/*/*")] == [".nbi"] * indexes
    assert run() == (2, "")
    assert run() == (0, "")


@pytest.mark.parametrize(("pattern", "mode"), [("**", 0o555), ("**/*.nb?", 0o000)])
def test_a_cache_without_permissions(run, tmp_path, pattern, mode):
    run()
    for path in list(tmp_path.glob(pattern)):
        path.chmod(mode)
    powers = "-dac_override,-dac_read_search"  # root ignores permissions until it gives these up
    unprivileged = ["setpriv", f"--inh-caps={powers}", f"--bounding-set={powers}"]
    assert run(prefix=unprivileged if os.geteuid() == 0 else [])[0] == 2
