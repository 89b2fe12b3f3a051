//! Cancelled and rejected calls leave their connection, and the server, as they were.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::client::*;
use crate::frames::*;
use crate::process::{Server, wait_until};

const CANCEL: [u8; 4] = [0, 0, 0, 8];
const ENHANCE_YOUR_CALM: [u8; 4] = [0, 0, 0, 11];

/// A connection that has sent `frames(stream)` for `count` streams, all at once.
async fn send_burst(server: &Server, count: u32, frames: impl Fn(u32) -> Vec<u8>) -> TcpStream {
    let frames: Vec<u8> = (0..count).flat_map(|index| frames(2 * index + 1)).collect();
    connect_and_send(server, &[PREFACE_AND_SETTINGS, &frames].concat()).await
}

fn encode_cancelled_call(stream: u32) -> Vec<u8> {
    [encode_call_headers(stream, "FindCorner"), encode_frame(RST_STREAM, 0, stream, &CANCEL)]
        .concat()
}

async fn assert_still_serves(socket: &mut TcpStream) {
    let (stream, request) = (1_000_001, frame_message(&create_uniform_request(&[1], 1)));
    let call = [
        encode_call_headers(stream, "StreamTowers"),
        encode_frame(DATA, END_STREAM, stream, &request),
    ];
    socket.write_all(&call.concat()).await.expect("sent");
    read_until_frame(socket, DATA).await;
}

#[tokio::test]
async fn keeps_connection_when_all_calls_are_cancelled() {
    let server = Server::start(&[]);
    assert_still_serves(&mut send_burst(&server, 4 * 256, encode_cancelled_call).await).await;
}

#[tokio::test]
async fn keeps_connection_when_data_arrives_for_rejected_calls() {
    let server = Server::start(&[]);
    let mut socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    let streams: Vec<u32> = (1..4000).step_by(2).collect();
    for streams in streams.chunks(200) {
        let calls = streams.iter().flat_map(|&stream| encode_call_headers(stream, "Unknown"));
        socket.write_all(&calls.collect::<Vec<_>>()).await.expect("sent");
        for _ in streams {
            read_until_frame(&mut socket, RST_STREAM).await;
        }
    }
    let late_frames = streams
        .iter()
        .flat_map(|&stream| encode_frame(DATA, END_STREAM, stream, &encode_message_prefix(0)));
    socket.write_all(&late_frames.collect::<Vec<_>>()).await.expect("sent");
    assert_still_serves(&mut socket).await;
}

#[tokio::test]
async fn closes_connection_on_flood_of_resets_or_stream_errors() {
    let mut server = Server::start(&[]);
    // A request with no path is a stream error, to which the server responds with RST_STREAM.
    let bad_request = |stream| encode_frame(HEADERS, 5, stream, &[0x83]);
    for frames in [encode_cancelled_call, bad_request].repeat(20) {
        let goaway = read_until_frame(&mut send_burst(&server, 10_000, frames).await, GOAWAY).await;
        assert_eq!(goaway[4..8], ENHANCE_YOUR_CALM);
    }
    server.send_signal(rustix::process::Signal::TERM);
    let log = server.wait_for_exit().1;
    assert!(log.contains("too many streams were reset") && log.contains("suppressed"), "{log}");
    assert!(!log.contains("reached limit"), "h2's own lines have no rate limit: {log}");
}

#[tokio::test(flavor = "multi_thread")]
async fn frees_permit_and_memory_of_aborted_reflection_stream() {
    let server = Server::start_with_metrics(&["--max-streams", "1"]);
    let path = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    let connection = open_raw_connection(&server, 65_535).await;
    for call_number in 1..=10 {
        let timeout = if call_number % 2 == 0 { "1H" } else { "50m" };
        let (response, mut body) =
            start_raw_call(&connection, path, &[("grpc-timeout", timeout)]).await;
        let response = response.await.expect("headers");
        assert!(!response.headers().contains_key("grpc-status"), "the permit was free");
        if call_number % 2 == 0 {
            body.send_reset(h2::Reason::CANCEL);
        }
        wait_until(|| {
            server.read_metric(&["handled_total", "ServerReflectionInfo"]) == f64::from(call_number)
        });
    }
    drop(connection);
    wait_until(|| server.read_reserved_bytes() == 0.0);
}
