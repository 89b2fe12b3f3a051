//! Servers that are down, die, restart, freeze or are busy, and pipes that are only slow.

use std::net::TcpListener;
use std::thread::sleep;
use std::time::Duration;

use cubes_proto::v1::StreamCornersRequest;
use cubes_proto::v1::cube_service_client::CubeServiceClient;
use rustix::process::Signal;

use crate::process::{Server, reserve_closed_port, wait_until};
use crate::run::*;

/// An input of many batches, and its answer.
fn generate_large_input_and_answer() -> (String, String) {
    let input = run_for_stdout("generate tower --cases 12000 --colors 9", "");
    let answer = run_for_stdout("solve tower", &input);
    (input, answer)
}

/// A run that has printed its first line, and is blocked until the test reads its output.
fn start_run(servers: &[&Server], options: &str, input: String) -> (PipedRun, String) {
    let servers: String =
        servers.iter().map(|server| format!(" --server {}", server.address)).collect();
    let mut solve = PipedRun::start(&format!("solve tower {options}{servers}"));
    solve.write_in_background(input);
    let first_line = solve.read_lines(1);
    (solve, first_line)
}

#[track_caller]
fn assert_completes((solve, output_prefix): (PipedRun, String), answer: &str) {
    let result = solve.close_stdin_and_wait();
    assert!(
        result.exit_code == 0
            && result.stderr.lines().all(|line| line.starts_with("note: waiting")),
        "{}",
        result.stderr
    );
    assert!(output_prefix + &result.stdout == answer, "the output differs");
}

#[test]
fn fails_if_server_is_down_or_unresponsive_even_with_empty_input() {
    let unresponsive = TcpListener::bind("127.0.0.1:0").expect("a port");
    let (_socket, down) = reserve_closed_port();
    for (address, input) in [
        (&down, TOWER_SAMPLE),
        (&down, "0\n"),
        (&unresponsive.local_addr().expect("bound").to_string(), TOWER_SAMPLE),
    ] {
        let result = run(&format!("solve tower --patience 2s --server {address}"), input);
        assert_error(&result, address);
        assert_eq!(result.stderr.contains("--patience"), address != &down);
        assert_eq!(result.stdout, "");
    }
}

#[test]
fn prints_completed_answers_then_fails_if_server_dies_or_freezes() {
    let (input, answer) = generate_large_input_and_answer();
    for signal in [Signal::KILL, Signal::STOP] {
        let server = Server::start(&[]);
        let (solve, output_prefix) = start_run(&[&server], "--patience 1s", input.clone());
        server.send_signal(signal);
        let result = solve.close_stdin_and_wait();
        assert_error(&result, &server.address);
        assert!(
            result.stdout.len() < answer.len()
                && answer.starts_with(&(output_prefix + &result.stdout))
        );
    }
}

#[test]
fn output_is_unchanged_if_server_restarts() {
    let (input, answer) = generate_large_input_and_answer();
    // No other test takes a port on this address while the server is down.
    let mut server = Server::start(&[
        "--listen",
        if cfg!(target_os = "linux") { "127.0.0.77:0" } else { "127.0.0.1:0" },
    ]);
    let running = start_run(&[&server], "", input);
    server.send_signal(Signal::KILL);
    server.wait_for_exit();
    let restart = std::thread::spawn(move || {
        sleep(Duration::from_secs(1));
        Server::start(&["--listen", &server.address])
    });
    assert_completes(running, &answer);
    restart.join().expect("it restarted");
}

#[test]
fn balances_over_replicas_and_completes_if_one_survives() {
    let (input, answer) = generate_large_input_and_answer();
    let servers = [(); 4].map(|()| Server::start_with_metrics(&[]));
    let (mut solve, mut output_prefix) = start_run(&servers.each_ref(), "--patience 4s", input);
    output_prefix += &solve.read_lines(answer.lines().count() / 3);
    assert!(servers.iter().all(|server| server.read_metric(&["cubes_solved_total"]) > 0.0));
    let running = (solve, output_prefix);
    for (server, signal) in servers.iter().zip([Signal::KILL, Signal::TERM, Signal::STOP]) {
        server.send_signal(signal);
    }
    assert_completes(running, &answer);
}

#[test]
fn completes_large_cases_if_server_fits_one_at_a_time() {
    let input = run_for_stdout("generate tower --cases 6 --cubes 400000 --shape largest", "");
    let answer = run_for_stdout("solve tower", &input);
    for limit in [["--max-streams", "1"], ["--max-memory", "24MiB"]] {
        let server = Server::start(&limit);
        assert_completes(start_run(&[&server], "", input.clone()), &answer);
    }
}

#[test]
fn tries_other_replicas_if_one_has_lower_limit() {
    let input = run_for_stdout(
        "generate tower --cases 2 --cubes 300000 --shape largest --colors 4000000000",
        "",
    );
    let answer = run_for_stdout("solve tower", &input);
    let default_server = Server::start(&[]);
    for limit in [["--max-cubes", "1000"], ["--max-memory", "16MiB"]] {
        let limited_server = Server::start_with_metrics(&limit);
        assert_error(
            &run(&format!("solve tower --server {}", limited_server.address), &input),
            limit[0],
        );

        let count_rejections =
            || limited_server.read_metric(&["handled_total", "StreamTowers", "ResourceExhausted"]);
        let arguments =
            format!("solve tower --server {},{}", limited_server.address, default_server.address);
        // The picker starts at a random replica. Every run must succeed.
        let initial_count = count_rejections();
        wait_until(|| {
            let result = run(&arguments, &input);
            assert!(result.exit_code == 0 && result.stdout == answer, "{}", result.stderr);
            count_rejections() > initial_count
        });
    }
}

#[test]
fn does_not_time_out_if_input_or_output_stalls() {
    let server = Server::start(&["--stall-timeout", "500ms"]);
    let pause = || sleep(Duration::from_millis(2500));
    let large_case = run_for_stdout("generate tower --cases 1 --cubes 200000 --shape largest", "");
    let mut solve =
        PipedRun::start(&format!("solve tower --patience 1s --server {}", server.address));
    let (first_half, second_half) = large_case.split_at(large_case.len() / 2);
    for text in [first_half, second_half] {
        pause();
        solve.write(text);
    }
    assert_completes((solve, String::new()), &run_for_stdout("solve tower", &large_case));

    let (input, answer) = generate_large_input_and_answer();
    let running = start_run(&[&server], "--patience 1s", input);
    pause();
    assert_completes(running, &answer);
}

/// Waits until a socket of `server`, which is stopped, has unread data.
#[cfg(target_os = "linux")]
fn wait_for_unread_request(server: &Server) {
    let port = server.address.parse::<std::net::SocketAddr>().expect("an address").port();
    let local_address = format!("0100007F:{port:04X}");
    wait_until(|| {
        let sockets = std::fs::read_to_string("/proc/net/tcp").expect("Linux has it");
        sockets.lines().any(|line| {
            let fields: Vec<_> = line.split_whitespace().collect();
            fields[1] == local_address && !fields[4].ends_with(":00000000")
        })
    });
}

#[test]
#[cfg(target_os = "linux")]
fn completes_after_suspension_longer_than_idle_timeout() {
    let server = Server::start(&[]);
    let mut solve =
        PipedRun::start(&format!("solve tower --patience 2s --server {}", server.address));
    solve.write(ONE_CUBE);
    assert_eq!(solve.read_lines(3), ONE_CUBE_ANSWER);
    // The server is stopped first, so that the client is suspended with an RPC in flight.
    server.send_signal(Signal::STOP);
    solve.write(&format!("{ONE_CUBE}0\n"));
    wait_for_unread_request(&server);
    crate::process::send_signal(&solve.child, Signal::STOP);
    sleep(Duration::from_secs(3));
    crate::process::send_signal(&solve.child, Signal::CONT);
    server.send_signal(Signal::CONT);
    assert_completes((solve, String::new()), "\nCase #2\n1\n1 front\n");
}

#[test]
fn health_reports_each_server_if_one_is_down() {
    let up = Server::start(&[]);
    let down = reserve_closed_port();
    let down = down.1.clone();
    assert_eq!(
        run_for_stdout(&format!("health --server {}", up.address), ""),
        format!("server {}: SERVING\n", up.url())
    );
    let result = run_command(
        create_command("health").env("CUBES_SERVER", format!("{},{down}", up.url())),
        "",
    );
    assert_eq!((result.exit_code, result.stdout.matches("SERVING").count()), (1, 1));
    assert!(result.stdout.contains(&down));
    assert_error(&run("health", ""), "--server");
}

#[test]
fn localhost_works_if_only_one_ip_version_listens() {
    let server = Server::start(&[]);
    let name = server.address.replace("127.0.0.1", "localhost");
    for target in [name.clone(), format!("dns:{name}")] {
        let arguments = format!("solve tower --server {target}");
        assert_eq!(run_for_stdout(&arguments, TOWER_SAMPLE), TOWER_ANSWER);
    }
    assert_eq!(
        run_for_stdout(&format!("health --server dns:///{name}"), ""),
        format!("server http://{name}: SERVING (127.0.0.1)\n")
    );
}

#[test]
fn waits_past_idle_timeout_with_one_note_if_server_is_busy() {
    let server = Server::start_with_metrics(&["--max-streams", "1"]);
    let runtime = tokio::runtime::Runtime::new().expect("a runtime");
    let open_stream = runtime.block_on(async {
        let mut client = CubeServiceClient::connect(server.url()).await.expect("a connection");
        client
            .stream_corners(tokio_stream::pending::<StreamCornersRequest>())
            .await
            .expect("the only stream")
    });
    let mut solve =
        PipedRun::start(&format!("solve tower --patience 500ms --server {}", server.address));
    solve.write_in_background(TOWER_SAMPLE.to_owned());
    wait_until(|| {
        server.read_metric(&["handled_total", "StreamTowers", "ResourceExhausted"]) >= 6.0
    });
    drop((open_stream, runtime));
    let result = solve.close_stdin_and_wait();
    assert_eq!(
        (result.exit_code, result.stdout.as_str(), result.stderr.lines().count()),
        (0, TOWER_ANSWER, 1)
    );
    assert!(result.stderr.starts_with("note: waiting for server "), "{result:?}");
}

#[test]
fn rejects_invalid_server_address() {
    for address in ["ftp://127.0.0.1:1", "127.0.0.1:99999", "http://", "127.0.0.1:1/path", ":1"] {
        assert_error(&run(&format!("solve tower --server {address}"), "0\n"), "is not host:port");
    }
}
