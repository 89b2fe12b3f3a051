//! The log line of a slow call shows where its time went. Each test makes one wait last at least
//! [`DELAY`], and asserts only that lower bound and the waits that cannot have happened.

use std::time::Duration;

use tokio::time::sleep;
use tonic::Code;

use crate::client::*;
use crate::process::{Server, wait_until};

const DELAY: Duration = Duration::from_millis(300);
const DELAY_MS: f64 = DELAY.as_millis() as f64;

fn start_logging_server() -> Server {
    Server::start_with_metrics(&["--log-level", "debug", "--max-memory", "128MiB"])
}

#[track_caller]
fn parse_field(line: &str, name: &str) -> f64 {
    let value =
        line.split_whitespace().find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    value.and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("no {name} in {line}"))
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_receive_wait_for_slow_sender() {
    let server = start_logging_server();
    let mut call = TowersCall::open(&server).await;
    call.send(create_uniform_request(&[1, 2], 2));
    call.receive_heights().await;
    sleep(DELAY).await;
    call.send(create_uniform_request(&[], 1));
    call.finish().await.1.expect("a clean end");

    let line = server.wait_for_log_line("call ended");
    assert!(parse_field(&line, "receive_wait_ms") >= DELAY_MS * 0.9, "{line}");
    assert!(
        line.contains("queue_ms=0.0 ") && line.contains("request_count=2 cube_count=3"),
        "{line}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_send_wait_for_slow_reader() {
    let server = start_logging_server();
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 1000).await, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[50_000; 3], 150_000)), true)
        .expect("queued");
    wait_until(|| server.read_metric(&["msg_sent_total", "StreamTowers"]) >= 2.0);
    sleep(DELAY).await;
    assert_eq!(read_raw_response(response).await.1.code(), Code::Ok);

    let line = server.wait_for_log_line("call ended");
    assert!(parse_field(&line, "send_wait_ms") >= DELAY_MS * 0.9, "{line}");
    assert!(parse_field(&line, "solve_ms") > 0.0 && line.contains("queue_ms=0.0 "), "{line}");
}

#[tokio::test(flavor = "multi_thread")]
async fn logs_queue_wait_when_deadline_expires_in_queue() {
    let server = start_logging_server();
    let mut calls_ahead = Vec::new();
    for _ in 0..100 {
        calls_ahead.push(crate::load::start_huge_case(&server).await);
    }
    wait_until(|| server.read_metric(&["msg_received_total", "StreamTowers"]) == 100.0);
    let connection = open_raw_connection(&server, 65_535).await;
    let request = frame_message(&create_uniform_request(&[60_000], 1));
    let (_, status) =
        make_raw_call(&connection, "StreamTowers", &[("grpc-timeout", "2S")], request).await;
    assert_eq!(status.code(), Code::DeadlineExceeded);

    let line = server.wait_for_log_line("DeadlineExceeded");
    assert!(parse_field(&line, "queue_ms") >= DELAY_MS, "{line}");
    assert!(line.contains("solve_ms=0.0 send_wait_ms=0.0 request_count=1 cube_count=0"), "{line}");
}
