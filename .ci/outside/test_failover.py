"""`cubes solve` behind nginx, while one of three replicas is frozen."""

import signal
from pathlib import Path

import pytest
from conftest import run
from test_deploy import start_nginx


def count_pending_connections(address):
    """The length of the accept queue of the socket that listens on `address`."""
    local_address = f"0100007F:{int(address.split(':')[1]):04X}"
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
    listener = next(row for row in sockets if row[1] == local_address and row[3] == "0A")
    return int(listener[4].split(":")[1], 16)


@pytest.mark.parametrize("case_count", [1, 2000], ids=["one batch", "many batches"])
def test_solve_completes_if_replica_behind_nginx_is_frozen(
    case_count, start, start_server, tmp_path
):
    replicas = [start_server() for _ in range(3)]
    proxy_address = start_nginx(replicas, start, tmp_path)
    input_path = tmp_path / "cases.in"
    options = "--shape=largest", f"--cases={case_count}"
    input_path.write_text(run("cubes", "generate", "tower", *options).stdout)
    solve = "cubes", "solve", "tower", input_path
    expected = run(*solve).stdout

    frozen = replicas[0]
    frozen.process.send_signal(signal.SIGSTOP)
    # nginx rotates, so over three runs the frozen replica gets both health checks and batches.
    for _ in range(3):
        assert run(*solve, "--server", proxy_address).stdout == expected
    assert count_pending_connections(frozen.address) > 0, "nginx never chose the frozen replica"
