//! A response that has been written arrives whole, however its connection ends.

use std::time::Duration;

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio::time::sleep;

use crate::client::*;
use crate::frames::*;
use crate::process::Server;

/// Most of the response is still in the server's socket when `close` runs.
async fn assert_response_survives_close(options: &[&str], close: impl FnOnce(&Server)) {
    let server = Server::start(&[options, &["--log-level", "debug"]].concat());
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.set_recv_buffer_size(2048).expect("an option");
    let address = server.address.parse().expect("an address");
    let mut socket = socket.connect(address).await.expect("a connection");
    let request =
        encode_frame(DATA, END_STREAM, 1, &frame_message(&create_uniform_request(&[2500], 2500)));
    let call = [PREFACE_AND_SETTINGS, &encode_call_headers(1, "StreamTowers"), &request].concat();
    socket.write_all(&call).await.expect("sent");
    server.wait_for_log_line("code=Ok");
    close(&server);

    // A slow client keeps sending small frames, and each would cause a TCP RST from a closed socket.
    for _ in 0..6 {
        sleep(Duration::from_millis(500)).await;
        socket
            .write_all(&encode_frame(WINDOW_UPDATE, 0, 0, &[0, 0, 0, 1]))
            .await
            .expect("it is open");
    }
    let mut response_bytes = 0;
    let mut kinds = Vec::new();
    while let Some((kind, payload)) = read_frame(&mut socket).await {
        match kind {
            DATA => response_bytes += payload.len(),
            PING => socket.write_all(&encode_frame(PING, 1, 0, &payload)).await.expect("sent"),
            SETTINGS | WINDOW_UPDATE => {}
            _ => kinds.push(kind),
        }
    }
    assert!(response_bytes > 5 * 2500, "{response_bytes}");
    assert_eq!(kinds[..3], [HEADERS, HEADERS, GOAWAY]);
}

#[tokio::test]
async fn delivers_response_to_slow_reader_during_shutdown() {
    assert_response_survives_close(&["--drain-timeout", "1h"], |server| {
        server.send_signal(Signal::TERM)
    })
    .await;
}

#[tokio::test]
async fn delivers_response_to_slow_reader_after_max_connection_age() {
    assert_response_survives_close(&["--max-connection-age", "1s"], |_| {}).await;
}

#[tokio::test]
async fn closes_dead_peer_with_goaway_at_drain_timeout() {
    let mut server = Server::start(&["--drain-timeout", "1s"]);
    let mut socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    read_frame(&mut socket).await;
    socket.write_all(&encode_frame(PING, 0, 0, &[0; 8])).await.expect("sent");
    while read_frame(&mut socket).await.expect("a pong").0 != PING {}
    server.send_signal(Signal::TERM);
    assert!(server.wait_for_exit().0.success());
    assert!(read_frames_until_closed(socket).await.iter().any(|(kind, _)| *kind == GOAWAY));
}

#[tokio::test]
async fn delivers_early_error_to_browser_that_is_uploading() {
    const SIZE: usize = 30 << 20;
    let server = Server::start(&["--grpc-web", "https://app.test"]);
    let head = format_grpc_web_head(SIZE + 5);
    let request = [head.as_bytes(), &encode_message_prefix(SIZE as u32), &vec![0; SIZE]].concat();
    let mut response = String::new();
    connect_and_send(&server, &request)
        .await
        .read_to_string(&mut response)
        .await
        .expect("a response");
    assert!(response.contains("grpc-status: 8"), "{response}");
}
