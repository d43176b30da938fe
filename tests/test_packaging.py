"""The package as users install it, outside the checkout and with no extras."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from gccm_xr.io.sheets import WORKBOOK_ENGINES

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv"]


def imported_modules():
    for path in (ROOT / "gccm_xr").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "require":
                yield from (arg.value for arg in node.args[:1] if isinstance(arg, ast.Constant))
    yield from WORKBOOK_ENGINES.values()


def requirements():
    """What the package needs with all its features."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    features = re.fullmatch(r"gccm-xr\[(.*)\]", *extras["all"])[1].split(",")
    return project["dependencies"] + [each for name in features for each in extras[name]]


@pytest.mark.parametrize("requirement", requirements())
def test_every_dependency_has_a_lower_bound_that_the_lowest_run_installs(requirement):
    requirement = Requirement(requirement)
    (bound,) = (each.version for each in requirement.specifier if each.operator == ">=")
    if os.environ.get("GCCM_XR_LOWEST"):
        assert Version(version(requirement.name)) == Version(bound)


def test_every_import_is_a_declared_dependency():
    declared = {Requirement(requirement).name for requirement in requirements()}
    modules = {module.partition(".")[0] for module in imported_modules()}
    modules -= {"gccm_xr", *sys.stdlib_module_names}
    providers = packages_distributions()
    needed = {canonicalize_name(providers.get(module, [module])[0]) for module in modules}
    assert {"numba", "xvec"} <= needed
    assert needed - declared == set()


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    """A repository of what a build needs, which works whether or not the checkout is one."""
    folder = tmp_path / "source"
    shutil.copytree(
        ROOT / "gccm_xr", folder / "gccm_xr", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]:
        run(*git, *words)
    return folder


def install(requirement, folder):
    run(*UV, "venv", "--python", sys.executable, folder)
    run(*UV, "pip", "install", "--python", folder, requirement)
    return folder / "bin"


def demo(command, folder, home):
    """Run the demo, check it, and return what it logged."""
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    done = run(*command, "demo", cwd=folder, env=environment)
    assert re.search(r"cause->effect +linked", done.stdout)
    assert (folder / "gccm-demo/result.zarr/zarr.json").exists()
    assert (folder / "gccm-demo/convergence.png").read_bytes().startswith(b"\x89PNG")
    return done.stderr


@pytest.mark.slow
def test_demo_from_a_git_url_compiles_once(source, tmp_path):
    command = [install(f"git+{source.as_uri()}", tmp_path / "venv") / "gccm-xr"]
    assert "is compiling" in demo(command, tmp_path, tmp_path)
    assert "is compiling" not in demo(command, tmp_path, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("read_only", [False, True])
def test_demo_from_a_wheel(source, tmp_path, read_only):
    run(*UV, "build", "--python", sys.executable, "--out-dir", tmp_path, source)
    venv, home = tmp_path / "venv", tmp_path / "home"
    command = [install(*tmp_path.glob("*.whl"), venv) / "gccm-xr"]
    home.mkdir()
    if read_only:
        for folder in home, *(path for path, _, _ in os.walk(venv)):
            os.chmod(folder, 0o555)
        if os.geteuid() == 0:  # root ignores permissions until it gives that power up
            dropped = ["--inh-caps=-dac_override", "--bounding-set=-dac_override"]
            command = ["setpriv", *dropped, *command]
    demo(command, tmp_path, home)
    assert any(tmp_path.rglob("*.nbi")) != read_only


@pytest.mark.slow
def test_compile_script_leaves_nothing_to_compile(tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    assert (
        "is compiling" in run(sys.executable, ROOT / "scripts/compile_kernels.py", **options).stderr
    )
    calls = """
import gccm_xr
ds = gccm_xr.simulate.static((100, 100)).astype("float32")
ds = ds.where(ds.cause < 1).chunk(40)
ds.gccm.xmap("cause", "effect", E="auto")
ds.gccm.xmap("cause", "effect", preset="paper", pred=200, lib_sizes=[20, 90], stride_ratio=1)
"""
    assert "is compiling" not in run(sys.executable, "-c", calls, **options).stderr
