"""A crate outside the workspace uses the client library, while its server keeps restarting."""

import shutil
import subprocess

from conftest import ROOT, run

MANIFEST = f"""
[package]
name = "outside"
edition = "2024"

[dependencies]
cubes-client = {{ git = "{ROOT.as_uri()}", default-features = false }}
cubes-solver.git = "{ROOT.as_uri()}"
futures-util = "0.3"
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}

[profile.dev.package.cubes-solver]
opt-level = 2
"""

PROGRAM = """
use cubes_solver::{Cube, tallest_tower};
use futures_util::{StreamExt, TryStreamExt, stream};

fn case(number: u64) -> Vec<Cube> {
    let size = if number == 50_000 { 3_000_000 } else { 1 + number % 60 };
    let color = |n: u64| ((n * (n + number)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58) as u32;
    (0..size).map(|cube| std::array::from_fn(|face| color(6 * cube + face as u64))).collect()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = cubes_client::Client::connect(std::env::args().nth(1).unwrap()).await?;
    let mut towers = client.towers(stream::iter(0..=100_000).map(case));
    for number in 0..=100_000 {
        assert!(towers.try_next().await? == Some(tallest_tower(&case(number))?));
        if number % 45_000 == 0 {
            println!("{number}");
            std::io::stdin().read_line(&mut String::new())?;
        }
    }
    Ok(())
}
"""


def test_external_crate_completes_if_server_restarts(tmp_path, start, start_server):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(PROGRAM)
    (tmp_path / "Cargo.toml").write_text(MANIFEST)
    shutil.copy(ROOT / "Cargo.lock", tmp_path)
    run("cargo", "build", cwd=tmp_path)
    dependencies = run("cargo", "tree", "--edges=normal", "--prefix=none", cwd=tmp_path).stdout
    for excluded_crate in "clap", "indicatif", "cubes-judge", "cubes-text", "cubes-server":
        assert f"\n{excluded_crate} " not in dependencies

    server = start_server()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    program = start(tmp_path / "target/debug/outside", server.address, **pipes)
    for number in 0, 45_000, 90_000:
        assert program.stdout.readline() == f"{number}\n"
        server.process.kill()
        server.process.wait()
        program.stdin.write("\n")
        server = start_server(listen=server.address)
    assert program.wait() == 0


def test_proto_crate_needs_no_tls_and_no_tonic_without_features():
    tree = "cargo", "tree", "--package=cubes-proto", "--edges=normal", "--prefix=none"
    assert "rustls" not in run(*tree, cwd=ROOT).stdout
    assert "tonic" not in run(*tree, "--no-default-features", cwd=ROOT).stdout
