"""Replicas behind HAProxy and nginx, the metrics, the manifests, the unit and the image."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, find_free_address, is_listening, run, wait_until

DEPLOY = ROOT / "server/deploy"

# HAProxy checks each second, and marks a replica down after two failures.
HEALTH_CHECK_WAIT_SECONDS = 4


def start_haproxy(replicas, start):
    variables = {"FRONT": find_free_address()}
    for number, replica in enumerate(replicas, start=1):
        variables[f"REPLICA_{number}"] = replica.address
        variables[f"HEALTH_PORT_{number}"] = replica.metrics.split(":")[1]
    start("haproxy", "-db", "-f", DEPLOY / "haproxy.cfg", env=os.environ | variables)
    wait_until(lambda: is_listening(variables["FRONT"]))
    return variables["FRONT"]


@pytest.mark.parametrize("has_proxy", [True, False], ids=["haproxy", "three-servers"])
def test_solve_completes_when_two_of_three_replicas_stop(has_proxy, start, start_server, tmp_path):
    input_path = tmp_path / "cases.in"
    input_path.write_text(run("cubes", "generate", "tower", "--cases", 40_000).stdout)
    expected_output = run("cubes", "solve", "tower", input_path).stdout.encode()
    replicas = [start_server() for _ in range(3)]
    addresses = [start_haproxy(replicas, start)] if has_proxy else [r.address for r in replicas]
    time.sleep(HEALTH_CHECK_WAIT_SECONDS if has_proxy else 0)

    servers = [f"--server={address}" for address in addresses]
    solve = start("cubes", "solve", "tower", input_path, *servers, stdout=subprocess.PIPE)
    output = solve.stdout.read(len(expected_output) // 4)
    assert all(replica.read_metric("cubes_solved_total") > 0 for replica in replicas)
    for replica, stop_signal in zip(replicas, [signal.SIGKILL, signal.SIGTERM], strict=False):
        output += solve.stdout.read(len(expected_output) // 8)
        replica.process.send_signal(stop_signal)
    output += solve.stdout.read()

    assert solve.wait() == 0
    assert output == expected_output
    assert replicas[1].process.wait() == 0


def start_nginx(replicas, start, tmp_path, site=None):
    """`site` is the text of a configuration file, by default nginx.conf."""
    proxy_address = find_free_address()
    site = site or (DEPLOY / "nginx.conf").read_text()
    for port, address in enumerate([replica.address for replica in replicas], start=50061):
        site = site.replace(f"127.0.0.1:{port}", address)
    site = site.replace("127.0.0.1:50051", proxy_address)
    start_nginx_site(site, proxy_address, start, tmp_path)
    return proxy_address


def start_nginx_site(site, proxy_address, start, tmp_path):
    paths = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    temporary = "".join(f"{name}_temp_path {tmp_path / name};" for name in paths)
    process = f"daemon off; master_process off; pid {tmp_path / 'pid'}; events {{}}"
    (tmp_path / "nginx.conf").write_text(
        f"{process} http {{ access_log off; {temporary}\n{site} }}"
    )
    start("nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf")
    wait_until(lambda: is_listening(proxy_address))


def start_proxy(name, replicas, start, tmp_path):
    if name == "haproxy":
        return start_haproxy(replicas, start)
    return start_nginx(replicas, start, tmp_path)


@pytest.mark.parametrize("proxy", ["haproxy", "nginx"])
def test_proxy_detects_replica_failure_and_recovery(proxy, start, start_server, tmp_path):
    replicas = [start_server() for _ in range(3)]
    proxy_address = start_proxy(proxy, replicas, start, tmp_path)

    def routes_to(expected_replicas):
        before = [replica.read_metric("cubes_solved_total") for replica in expected_replicas]
        for attempt in range(6):
            # A run makes two calls, so without a third it could always solve on the same replica.
            if attempt % 2:
                run("cubes", "health", "--server", proxy_address)
            solve = "cubes", "solve", "corner", ROOT / "client/samples/corner.in"
            assert run(*solve, "--server", proxy_address).stdout == "NO\nYES\n"
        after = [replica.read_metric("cubes_solved_total") for replica in expected_replicas]
        return all(new > old for new, old in zip(after, before, strict=True))

    time.sleep(HEALTH_CHECK_WAIT_SECONDS)
    wait_until(lambda: routes_to(replicas))
    replicas[0].process.kill()
    replicas[0].process.wait()
    time.sleep(HEALTH_CHECK_WAIT_SECONDS)
    wait_until(lambda: routes_to(replicas[1:]))
    replicas[0] = start_server(listen=replicas[0].address, metrics=replicas[0].metrics)
    wait_until(lambda: routes_to(replicas))


def test_nginx_serves_during_fast_rolling_restart(start, start_server, tmp_path):
    replicas = [start_server() for _ in range(3)]
    proxy_address = start_nginx(replicas, start, tmp_path)
    for replica in replicas:
        replica.process.terminate()
        replica.process.wait()
        for _ in range(6):
            run("cubes", "health", "--server", proxy_address)
        start_server(listen=replica.address, metrics=replica.metrics)


def test_nginx_passes_grpc_web_to_tls_server(start, start_server, tmp_path):
    proxy_address, origin = find_free_address(), "https://app.test"
    server = start_server(*create_tls_options(tmp_path), "--grpc-web", origin)
    proxy_directives = f"proxy_http_version 1.1; proxy_pass https://{server.address};"
    start_nginx_site(
        f"server {{ listen {proxy_address}; location / {{ {proxy_directives} }} }}",
        proxy_address,
        start,
        tmp_path,
    )
    cube = b"\x0a\x0c" + b"".join(bytes([8 * face, 1]) for face in range(1, 7))
    request = urllib.request.Request(
        f"http://{proxy_address}/cubes.v1.CubeService/FindCorner",
        bytes([0, 0, 0, 0, len(cube)]) + cube,
        {"content-type": "application/grpc-web+proto", "origin": origin},
    )
    with urllib.request.urlopen(request) as response:
        assert b"grpc-status:0" in response.read()


def create_certificate(directory, name, ca=None, dns_name="cubes.example.com"):
    """Writes NAME.pem and NAME.key. Without `ca`, the certificate is a self-signed CA."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem"
    if ca:
        command += f" -CA {ca}.pem -CAkey {ca}.key -addext basicConstraints=CA:FALSE"
        command += f" -addext subjectAltName=DNS:{dns_name},IP:127.0.0.1"
    run(*command.split(), cwd=directory)


def create_tls_options(directory, **certificate_options):
    create_certificate(directory, "server", **certificate_options)
    return "--tls-cert", directory / "server.pem", "--tls-key", directory / "server.key"


@pytest.fixture
def tls_site(tmp_path):
    """The text of nginx-tls.conf, with its certificates in `tmp_path`."""
    create_certificate(tmp_path, "ca")
    create_certificate(tmp_path, "proxy", ca="ca")
    return (DEPLOY / "nginx-tls.conf").read_text().replace("/etc/nginx/cubes", str(tmp_path))


def test_nginx_with_tls_passes_large_case(tls_site, start, start_server, tmp_path):
    replica = start_server(*create_tls_options(tmp_path, ca="ca"))
    proxy_address = start_nginx([replica] * 3, start, tmp_path, tls_site)
    solve = create_large_solve_command(tmp_path)
    remote = run(*solve, "--server", proxy_address, "--ca-cert", tmp_path / "ca.pem")
    assert remote.stdout == run(*solve).stdout


def send_invalid_request(address, *options):
    """Returns grpcurl's error. A server logs a failed call at the default level."""
    contract = "-import-path", ROOT / "proto", "-proto", "cubes/v1/cubes.proto"
    method = "cubes.v1.CubeService/FindCorner"
    return run("grpcurl", *contract, *options, "-d", "{}", address, method, check=False).stderr


@pytest.mark.parametrize(
    "certificate",
    [{"ca": "other-ca"}, {"ca": "ca", "dns_name": "other.example.com"}],
    ids=["untrusted_ca", "wrong_name"],
)
def test_nginx_with_tls_rejects_replica(certificate, tls_site, start, start_server, tmp_path):
    create_certificate(tmp_path, "other-ca")
    replica = start_server(*create_tls_options(tmp_path, **certificate))
    proxy_address = start_nginx([replica] * 3, start, tmp_path, tls_site)
    assert "502" in send_invalid_request(proxy_address, "-cacert", tmp_path / "ca.pem")
    assert replica.read_metric("grpc_server_started_total") == 0


def test_nginx_with_tls_presents_client_certificate(tls_site, start, start_server, tmp_path):
    create_certificate(tmp_path, "client", ca="ca")
    ca_path = tmp_path / "ca.pem"
    replica = start_server(*create_tls_options(tmp_path, ca="ca"), "--client-ca", ca_path)
    site = tls_site.replace("# grpc_ssl_certificate", "grpc_ssl_certificate")
    proxy_address = start_nginx([replica] * 3, start, tmp_path, site)
    assert "InvalidArgument" in send_invalid_request(proxy_address, "-cacert", ca_path)


def assert_logs_client_address(replica, proxy_address, *options):
    error = send_invalid_request(proxy_address, *options, "-H", "x-forwarded-for: from-the-client")
    assert "InvalidArgument" in error
    line = next(line for line in replica.process.stderr if "FindCorner" in line)
    assert json.loads(line)["forwarded_for"] == "127.0.0.1"


@pytest.mark.parametrize("proxy", ["haproxy", "nginx"])
def test_proxy_forwards_client_address(proxy, start, start_server, tmp_path):
    replica = start_server("--log-format=json")
    proxy_address = start_proxy(proxy, [replica] * 3, start, tmp_path)
    assert_logs_client_address(replica, proxy_address, "-plaintext")


def test_nginx_with_tls_forwards_client_address(tls_site, start, start_server, tmp_path):
    replica = start_server("--log-format=json", *create_tls_options(tmp_path, ca="ca"))
    proxy_address = start_nginx([replica] * 3, start, tmp_path, tls_site)
    assert_logs_client_address(replica, proxy_address, "-cacert", tmp_path / "ca.pem")


def create_large_solve_command(tmp_path):
    options = "--shape=largest", "--cases=1", "--cubes=3000000"
    (tmp_path / "large.in").write_text(run("cubes", "generate", "tower", *options).stdout)
    return "cubes", "solve", "tower", tmp_path / "large.in"


ERROR_CODES_SCRIPT = """
import sys, grpc
m, services = grpc.protos_and_services("cubes/v1/cubes.proto")
cubes = services.CubeServiceStub(grpc.insecure_channel(sys.argv[1]))
token = [("authorization", "Bearer secret")]
too_large = m.StreamTowersRequest(case_sizes=[20_000_000])
for call in [
    lambda: cubes.FindCorner(m.FindCornerRequest()),
    lambda: cubes.FindCorner(m.FindCornerRequest(), metadata=token),
    lambda: list(cubes.StreamTowers(iter([too_large]))),
    lambda: list(cubes.StreamTowers(iter([too_large]), metadata=token)),
] * 20:
    try:
        call()
    except grpc.RpcError as error:
        print(error.code().name)
"""


def test_nginx_passes_large_case_and_status_codes(start, start_server, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    token = f"--token-file={tmp_path / 'token'}"
    proxy_address = start_nginx([start_server(token) for _ in range(3)], start, tmp_path)
    solve = create_large_solve_command(tmp_path)
    assert run(*solve, "--server", proxy_address, token).stdout == run(*solve).stdout

    codes = run(
        "python", "-c", ERROR_CODES_SCRIPT, proxy_address, cwd=ROOT / "proto"
    ).stdout.split()
    expected_codes = [
        "UNAUTHENTICATED",
        "INVALID_ARGUMENT",
        "UNAUTHENTICATED",
        "RESOURCE_EXHAUSTED",
    ]
    assert codes == expected_codes * 20


def test_client_error_names_cause_behind_default_nginx(start, start_server, tmp_path):
    replicas = [start_server() for _ in range(3)]
    site = re.sub("client_max_body_size .*", "", (DEPLOY / "nginx.conf").read_text())
    proxy_address = start_nginx(replicas, start, tmp_path, site)
    solve = *create_large_solve_command(tmp_path), "--server", proxy_address
    assert re.search("HTTP.*client_max_body_size", run(*solve, check=False).stderr)
    for replica in replicas:
        replica.process.kill()
        replica.process.wait()
    assert run(*solve, check=False).stderr.startswith(f"server http://{proxy_address}: HTTP 502")


def test_systemd_unit_is_valid_and_reloads_credentials(start_server, tmp_path):
    unit = (DEPLOY / "cubes-server.service").read_text()
    installed = tmp_path / "cubes-server.service"
    installed.write_text(unit.replace("/usr/local/bin/cubes-server", shutil.which("cubes-server")))
    assert run("systemd-analyze", "verify", installed).stderr == ""

    (tmp_path / "token").write_text("secret\n")
    server = start_server("--token-file", tmp_path / "token")
    [reload] = re.findall(r"^ExecReload=(.*)", unit, re.MULTILINE)
    run(*shlex.split(reload), env=os.environ | {"MAINPID": str(server.process.pid)})
    assert "reloaded the token file" in server.process.stderr.readline()


def test_checkout_with_autocrlf_keeps_lf(tmp_path):
    run("git", "clone", "--config=core.autocrlf=true", ROOT, tmp_path / "clone")
    run("cubes", "validate", "tower", tmp_path / "clone/client/samples/tower.in")
    assert b"\r" not in (tmp_path / "clone/server/deploy/build-static").read_bytes()


def test_promtool_accepts_metrics(server):
    run("cubes", "solve", "tower", ROOT / "client/samples/tower.in", "--server", server.address)
    assert server.read_metric("cubes_solved_total") == 13
    run("promtool", "check", "metrics", input=server.fetch_metrics())


def test_alerts_pass_rule_tests_and_use_exported_metrics(start_server, tmp_path):
    run("promtool", "check", "rules", DEPLOY / "alerts.yml")
    run("promtool", "test", "rules", ROOT / ".ci/outside/alerts_test.yml")
    server = start_server(*create_tls_options(tmp_path))
    for name in re.findall(r"cubes_\w+", (DEPLOY / "alerts.yml").read_text()):
        server.read_metric(name)
    assert server.read_metric("cubes_refused_total", '_full"') == 0


def test_manifests_are_valid_and_match_server(start_server, tmp_path):
    built = tmp_path / "built.yaml"
    built.write_text(run("kustomize", "build", DEPLOY / "kubernetes").stdout)
    assert run("kubernetes-validate", "--strict", built).stdout.count("passed for resource") == 4

    [deployment] = [d for d in yaml.safe_load_all(built.read_text()) if d["kind"] == "Deployment"]
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    [max_memory] = [v["value"] for v in container["env"] if v["name"] == "CUBES_MAX_MEMORY"]
    for quantities in container["resources"].values():
        assert int(quantities["memory"].removesuffix("Gi")) == 2 * int(
            max_memory.removesuffix("GiB")
        )
    assert container["image"].endswith(":" + run("cubes-server", "--version").stdout.split()[1])

    # The server takes the pod's variables, and passes its probes for several of their periods.
    variables = {variable["name"]: variable["value"] for variable in container["env"]}
    server = start_server(env=os.environ | variables)
    for _ in range(3):
        time.sleep(container["readinessProbe"]["periodSeconds"])
        for probe in container["readinessProbe"], container["livenessProbe"]:
            urllib.request.urlopen(f"http://{server.metrics}{probe['httpGet']['path']}").close()
    [drain_seconds] = re.findall(
        r"SIGINT\s+\[default:\s+(\d+)s", run("cubes-server", "--help").stdout
    )
    pre_stop_seconds = container["lifecycle"]["preStop"]["sleep"]["seconds"]
    grace_seconds = deployment["spec"]["template"]["spec"]["terminationGracePeriodSeconds"]
    assert pre_stop_seconds + int(drain_seconds) < grace_seconds


DISABLE_IPV6 = "echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6"


def test_final_image_stage_serves_with_and_without_ipv6(tmp_path):
    # The build stage needs a registry, so its output is supplied instead.
    shutil.copytree(Path(os.environ["TOOLS"]) / "bin", tmp_path / "build/out")
    storage = "--root", tmp_path / "root", "--runroot", tmp_path / "run", "--storage-driver", "vfs"
    buildah = "buildah", *storage
    stage = "--build-context", f"build={tmp_path / 'build'}"
    run(
        *buildah,
        "bud",
        "--pull-never",
        "--isolation",
        "chroot",
        "--format",
        "docker",
        *stage,
        "-t",
        "cubes",
        DEPLOY,
    )
    config = json.loads(run(*buildah, "inspect", "--type", "image", "cubes").stdout)["Docker"][
        "config"
    ]
    assert config["User"] == "65532:65532"

    container = run(*buildah, "from", "--pull-never", "cubes").stdout.strip()
    container_run = shlex.join(map(str, [*buildah, "run", "--isolation", "chroot", container]))
    assert run(*shlex.split(container_run), "/bin/sh", "-c", "true", check=False).returncode != 0

    # A private network lets the image use its own ports, and lets IPv6 be turned off.
    health_check = f"{container_run} {shlex.join(config['Healthcheck']['Test'][1:])}"
    for setup, hosts in [("true", "127.0.0.1 [::1]"), (DISABLE_IPV6, "127.0.0.1")]:
        script = f"""
            ip link set lo up; {setup}
            if {health_check}; then exit 1; fi
            {container_run} {shlex.join(config["Entrypoint"])} &
            for try in $(seq 30); do {health_check} && break; done
            for host in {hosts}; do
                cubes health --server $host:50051
                python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' \\
                    http://$host:9464/healthz
            done
            echo 1 red red red red red red | cubes solve corner --server 127.0.0.1:50051
        """
        unshare = "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"
        assert run(*unshare, "bash", "-efc", script, timeout=180).stdout.endswith("YES\n")
