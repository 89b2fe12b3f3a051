//! What the log says about calls.

use std::io::{BufRead, BufReader};

use cubes_proto::v1::FindCornerRequest;
use rustix::process::Signal;
use tonic::Code;

use crate::certificates::{CredentialFixture, SECRET};
use crate::client::*;
use crate::frames::*;
use crate::process::{
    self, Endpoint, FREE_PORT_ARGUMENTS, HANG_TIMEOUT, Server, create_workspace_command,
    parse_address_field,
};

async fn stop_and_read_log(mut server: Server) -> String {
    server.send_signal(Signal::TERM);
    tokio::task::spawn_blocking(move || server.wait_for_exit().1).await.expect("an exit")
}

#[tokio::test]
async fn logs_successful_call_only_at_debug_level() {
    for (level, expected_line_count) in [("info", 0), ("debug", 1)] {
        let server = Server::start(&["--log-format", "json", "--log-level", level]);
        find_corner(&server).await.expect("a response");
        let log = stop_and_read_log(server).await;
        assert!(log.lines().all(|line| line.starts_with("{\"") && line.ends_with('}')), "{log}");
        assert_eq!(
            log.matches(r#""method":"FindCorner","code":"Ok","duration_ms":"#).count(),
            expected_line_count,
            "{log}"
        );
    }
}

#[tokio::test]
async fn logs_client_and_error_with_request_id() {
    let files = CredentialFixture::new();
    files.write("token", format!("other-secret\n{SECRET} grading service\n"));
    let server = files.start_server("--token-file token");
    let (bearer, trace) = (format!("Bearer {SECRET}"), "0123456789abcdef0123456789abcdef");
    let (id, traceparent) =
        (format!("r\"1\t{}", "x".repeat(500)), format!("00-{trace}-0123456789abcdef-01"));
    let headers = [
        ("authorization", &*bearer),
        ("x-request-id", &id),
        ("traceparent", &traceparent),
        ("user-agent", "app/1\t\"x"),
        ("x-forwarded-for", "forged"),
        ("x-forwarded-for", "192.0.2.7"),
    ];
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "FindCorner", &headers).await;
    body.send_data(encode_message_prefix(0), true).expect("sent");
    assert_eq!(response.await.expect("headers").headers()["x-request-id"], id);

    let log = stop_and_read_log(server).await;
    let line = log.lines().find(|line| line.contains("request_id=\"r\\\"1\u{FFFD}xx")).expect(&log);
    for field in [
        "peer=127.0.0.1:",
        "token=\"grading service\"",
        "method=\"FindCorner\"",
        "code=InvalidArgument",
        "error=\"cube is not set\"",
        "duration_ms=",
        "request_count=1 cube_count=0",
        "user_agent=\"app/1\u{FFFD}\\\"x\"",
        "forwarded_for=\"192.0.2.7\"",
        trace,
    ] {
        assert!(line.contains(field), "{field} is not in {line}");
    }
    assert!(line.len() < 750 && !log.contains(SECRET));
}

#[tokio::test]
async fn echoes_request_id_only_up_to_1_kib() {
    let server = Server::start(&[]);
    let connection = open_raw_connection(&server, 65_535).await;
    for (len, is_echoed) in [(1024, true), (1025, false), (200_000, false)] {
        let headers = [("x-request-id", &*"x".repeat(len))];
        let (response, _body) = start_raw_call(&connection, "Unknown", &headers).await;
        let response = response.await.expect("headers");
        assert_eq!(response.headers().contains_key("x-request-id"), is_echoed, "{len}");
    }
}

#[tokio::test]
async fn suppresses_flood_of_invalid_tokens_but_not_other_errors() {
    let files = CredentialFixture::new();
    let server = files.start_server("--token-file token");
    let connection = open_raw_connection(&server, 65_535).await;
    for token in std::iter::repeat_n("guess", 1000).chain([SECRET]) {
        let (response, mut body) = start_raw_call(
            &connection,
            "FindCorner",
            &[("authorization", &format!("Bearer {token}"))],
        )
        .await;
        let _ = body.send_data(encode_message_prefix(0), true);
        assert_eq!(
            read_raw_response(response).await.1.code() == Code::Unauthenticated,
            token != SECRET
        );
    }
    let log = stop_and_read_log(server).await;
    let logged_count = log.matches("invalid bearer token").count();
    let suppressed =
        log.split(" count=").skip(1).map(|rest| rest.lines().next()?.parse::<usize>().ok());
    assert!(
        logged_count <= 100 && log.contains("cube is not set") && !log.contains("guess"),
        "{log}"
    );
    assert_eq!(suppressed.sum::<Option<usize>>(), Some(1000 - logged_count));
}

#[tokio::test]
async fn suppresses_no_line_at_debug_level() {
    let files = CredentialFixture::new();
    let server = files.start_server("--token-file token --log-level debug");
    for _ in 0..30 {
        find_corner(&server).await.expect_err("it has no token");
    }
    let log = stop_and_read_log(server).await;
    assert!(log.matches("call failed").count() == 30 && !log.contains("suppressed"), "{log}");
}

#[tokio::test]
async fn logs_peer_of_failed_handshake() {
    let files = CredentialFixture::new();
    let server = files.start_server("--tls-cert ours.pem --tls-key ours.key");
    let socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    let line = server.wait_for_log_line("TLS handshake failed");
    assert!(line.contains(&format!("peer={}", socket.local_addr().expect("bound"))), "{line}");
    assert!(line.contains("did not use TLS"), "{line}");
}

#[tokio::test]
async fn logs_start_and_stop_at_any_level() {
    let server = Server::start(&["--log-level", "error"]);
    assert!(server.start_line.contains(&format!("version={:?}", env!("CARGO_PKG_VERSION"))));
    assert!(stop_and_read_log(server).await.ends_with("stopped\n"));
}

#[tokio::test]
async fn ignores_invalid_traceparent() {
    let server = Server::start(&[]);
    let connection = open_raw_connection(&server, 65_535).await;
    let (trace, parent) = ("0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331");
    for (traceparent, is_valid) in [
        (format!("00-{trace}-{parent}-01"), true),
        (format!("01-{trace}-{parent}-01-more"), true),
        (format!("00-{trace}-{parent}-01-more"), false),
        (format!("ff-{trace}-{parent}-01"), false),
        (format!("00-{trace}"), false),
        (format!("00-{}-{parent}-01", trace.to_uppercase()), false),
        (format!("00-{}-{parent}-01", "0".repeat(32)), false),
        (format!("00-{trace}-{}-01", "0".repeat(16)), false),
    ] {
        make_raw_call(
            &connection,
            "FindCorner",
            &[("traceparent", &traceparent)],
            encode_message_prefix(0),
        )
        .await;
        let line = server.wait_for_log_line("call failed");
        assert_eq!(line.contains("trace_id"), is_valid, "{traceparent}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn serves_and_shuts_down_when_log_is_blocked() {
    let (log, pipe) = std::io::pipe().expect("a pipe");
    let mut command = create_workspace_command("cubes-server");
    command.args(FREE_PORT_ARGUMENTS).args(["--log-level", "debug"]);
    command.stdout(pipe.try_clone().expect("a descriptor")).stderr(pipe);
    let mut child = command.spawn().expect("it starts");
    let (mut log, mut start_line) = (BufReader::new(log), String::new());
    log.read_line(&mut start_line).expect("a start-up line");
    let [server, metrics] = ["address", "metrics"]
        .map(|field| Endpoint { address: parse_address_field(field, &start_line) });

    let calls = async {
        let mut client = connect_client(&server).await;
        for _ in 0..6000 {
            client
                .find_corner(FindCornerRequest { cube: Some([1; 6].into()) })
                .await
                .expect("a response");
        }
        check_health(&server).await;
    };
    if tokio::time::timeout(HANG_TIMEOUT, calls).await.is_err() {
        child.kill().expect("our own child");
    }
    assert!(metrics.read_metric(&["cubes_dropped_log_lines_total"]) > 0.0);
    process::send_signal(&child, Signal::TERM);
    assert!(process::wait_for_exit(&mut child).success());
}
