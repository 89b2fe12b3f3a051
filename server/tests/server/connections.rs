//! HTTP/2 and TCP: windows, and limits on connections.

use std::process::Command;

use cubes_proto::v1::FindCornerRequest;
use tokio::io::AsyncWriteExt;
use tonic::Code;

use crate::client::*;
use crate::frames::*;
use crate::process::{Server, create_workspace_command, wait_until};

#[tokio::test(flavor = "multi_thread")]
async fn serves_connection_whose_other_streams_are_stalled() {
    let server = Server::start_with_metrics(&[]);
    let connection = open_raw_connection(&server, 1000).await;
    let mut stalled = Vec::new();
    for _ in 0..8 {
        let (response, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
        for _ in 0..10 {
            body.send_data(frame_message(&create_uniform_request(&[50_000], 50_000)), false)
                .expect("queued");
        }
        stalled.push((response, body));
    }
    // Each has answered one case, which fills its window, and stops at the next.
    wait_until(|| server.read_metric(&["cubes_solved_total"]) >= 8.0 * 100_000.0);
    let (response, mut body) = start_raw_call(&connection, "FindCorner", &[]).await;
    body.send_data(frame_message(&FindCornerRequest { cube: Some([1; 6].into()) }), true)
        .expect("sent");
    assert_eq!(read_raw_response(response).await.1.code(), Code::Ok);
    assert_eq!(
        server.read_metric(&["cubes_solved_total"]),
        8.0 * 100_000.0 + 1.0,
        "they have stalled"
    );
    assert_eq!(connection.current_max_send_streams(), 256);
}

#[tokio::test]
async fn serves_only_health_above_max_connections() {
    let server = Server::start(&["--max-connections", "1"]);
    let mut first = TowersCall::open(&server).await;
    assert_limit_error(
        &find_corner(&server).await.expect_err("full"),
        "--max-connections of 1",
        Retry::AfterDelay,
    );
    check_health(&server).await;
    read_frames_until_closed(connect_and_send(&server, b"").await).await;
    server.wait_for_log_line("connection over the limit");
    first.send(create_uniform_request(&[1], 1));
    assert_eq!(first.receive_heights().await, [1]);
}

/// A server that is started after the shell's `ulimit` with these `arguments`.
pub fn start_with_ulimit(arguments: &str) -> Server {
    let script = format!(
        "ulimit {arguments} && exec \"$0\" --listen 127.0.0.1:0 --metrics-listen 127.0.0.1:0"
    );
    Server::spawn(
        Command::new("sh")
            .args(["-c", &script])
            .arg(create_workspace_command("cubes-server").get_program()),
    )
}

#[tokio::test]
async fn lowers_max_connections_to_descriptor_limit() {
    let server = start_with_ulimit("-n 256");
    server.wait_for_log_line("--max-connections is lowered to 144");
    let mut sockets = Vec::new();
    for _ in 0..260 {
        sockets.push(connect_and_send(&server, b"").await);
    }
    check_health(&server).await;
    assert!(server.metrics_endpoint().get("/healthz").starts_with("HTTP/1.1 200"));
}

#[tokio::test]
async fn recovers_after_running_out_of_descriptors() {
    let server = start_with_ulimit("-n 20");
    let mut sockets = Vec::new();
    for _ in 0..30 {
        sockets.push(connect_and_send(&server, b"").await);
    }
    server.wait_for_log_line("cannot accept a connection");
    drop(sockets);
    retry_until_served(&server).await;
}

#[tokio::test]
async fn serves_ipv4_on_unspecified_address() {
    for address in ["[::]:0", ":0"] {
        let server = Server::start(&["--listen", address]);
        let (_, port) = server.address.rsplit_once(':').expect("a port");
        check_health(&crate::process::Endpoint { address: format!("127.0.0.1:{port}") }).await;
    }
}

/// Most clients split a header block into frames of 16 KiB, whatever frame size the server allows.
#[tokio::test]
async fn rejects_oversized_metadata_in_continuation_frames_and_keeps_connection() {
    let server = Server::start(&[]);
    let mut socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    for (stream, kibibytes) in [(1, 17), (3, 150), (5, 300)] {
        let header_block = [
            encode_call_header_block("FindCorner"),
            encode_literal_header("x-note", kibibytes << 10),
        ]
        .concat();
        let fragments: Vec<_> = header_block.chunks(16 << 10).collect();
        for (index, fragment) in fragments.iter().enumerate() {
            let kind = if index == 0 { HEADERS } else { CONTINUATION };
            let flags = if index == fragments.len() - 1 { END_HEADERS } else { 0 };
            socket.write_all(&encode_frame(kind, flags, stream, fragment)).await.expect("sent");
        }
        read_until_frame(&mut socket, HEADERS).await;
        let line = server.wait_for_log_line("call failed");
        assert!(
            line.contains("ResourceExhausted") && line.contains("metadata size limit"),
            "{line}"
        );
    }
}

#[tokio::test]
async fn reserves_decoded_size_of_incomplete_header_block() {
    let server = Server::start_with_metrics(&[]);
    // Each of these bytes is the index of a whole header in HPACK's static table.
    let fragment = [encode_call_header_block("FindCorner"), vec![0x90; 16_000]].concat();
    let input = [PREFACE_AND_SETTINGS, &encode_frame(HEADERS, 0, 1, &fragment)].concat();
    let mut socket = connect_and_send(&server, &input).await;
    wait_until(|| server.read_reserved_bytes() > 16_000.0 * 72.0);
    socket.write_all(&encode_frame(CONTINUATION, END_HEADERS, 1, &[])).await.expect("sent");
    wait_until(|| server.read_reserved_bytes() < 200_000.0);
}
