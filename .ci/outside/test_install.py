"""Binaries installed from git, and built from the packaged crates, outside the checkout."""

import os
import shutil
import tarfile
from pathlib import Path

import pytest
from conftest import ROOT, run


@pytest.fixture
def without_protoc(tmp_path):
    """Options for a process whose PATH has every program but protoc."""
    programs = tmp_path / "path"
    programs.mkdir()
    for directory in [Path(shutil.which("cargo")).parent, Path("/usr/bin")]:
        for program in directory.iterdir():
            link = programs / program.name
            if not program.name.startswith(("protoc", "cubes")) and not link.is_symlink():
                link.symlink_to(program)
    return {"cwd": tmp_path, "env": os.environ | {"PATH": str(programs)}}


def assert_client_and_server_work(binaries, start_server):
    server = start_server(program=binaries / "cubes-server")
    for program in "cubes", "cubes-server":
        assert run(binaries / program, "--version").stdout.startswith(f"{program} 0.")
    for options in [], ["--server", server.address]:
        solve = binaries / "cubes", "solve", "corner", ROOT / "client/samples/corner.in"
        assert run(*solve, *options).stdout == "NO\nYES\n"


def test_binaries_work_when_installed_from_git(tmp_path, without_protoc, start_server):
    directory_options = "--root", tmp_path, "--target-dir", tmp_path / "target"
    install = "cargo", "install", "--locked", "--git", ROOT.as_uri(), *directory_options
    run(*install, "cubes-client", "cubes-server", **without_protoc)
    assert_client_and_server_work(tmp_path / "bin", start_server)


def test_binaries_work_when_built_from_packages(tmp_path, without_protoc, start_server):
    # A fresh target directory, since cargo would reuse siblings unpacked at the same version.
    directory_options = "--manifest-path", ROOT / "Cargo.toml", "--target-dir", tmp_path / "target"
    run("cargo", "package", "--locked", "--workspace", *directory_options, **without_protoc)

    patches = []
    for crate in (tmp_path / "target/package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(tmp_path / "crates", filter="data")
        name, path = crate.stem.rsplit("-", 1)[0], tmp_path / "crates" / crate.stem
        patches.append(f"--config=patch.crates-io.{name}.path='{path}'")
    assert len(patches) == 8
    for pattern in "cubes-client-*", "cubes-server-*":
        [crate] = (tmp_path / "crates").glob(pattern)
        directory_options = "--root", tmp_path, "--target-dir", tmp_path / "target"
        run(
            "cargo",
            "install",
            "--debug",
            "--path",
            crate,
            *directory_options,
            *patches,
            **without_protoc,
        )
    assert_client_and_server_work(tmp_path / "bin", start_server)
