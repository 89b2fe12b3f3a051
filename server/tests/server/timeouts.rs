//! Every timeout, at its default length. The server runs in this process, and the tests move the clock.

use std::future::poll_fn;
use std::time::Duration;

use bytes::Bytes;
use cubes_proto::v1::BuildTowerRequest;
use cubes_server::{Config, serve};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::time::{self, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::client::*;
use crate::frames::*;
use crate::process::{Endpoint, HANG_TIMEOUT};

const STALL_TIMEOUT_SECONDS: u64 = 60;

async fn start_server(config: Config) -> Endpoint {
    start_server_with_shutdown(config, std::future::pending()).await.0
}

async fn start_server_with_shutdown(
    config: Config,
    shutdown: impl Future<Output = ()> + Send + 'static,
) -> (Endpoint, tokio::task::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
    let address = listener.local_addr().expect("bound").to_string();
    (
        Endpoint { address },
        tokio::spawn(async { serve(listener, config, shutdown).await.expect("it starts") }),
    )
}

/// Runs this thread's other tasks, and their sockets, until they have nothing left to do.
async fn run_until_idle() {
    for _ in 0..200 {
        tokio::task::yield_now().await;
    }
    sleep(Duration::from_millis(20)).await;
}

/// The clock is paused only for the jump. A paused clock would also jump during each socket wait.
async fn advance_clock(seconds: u64) {
    run_until_idle().await;
    time::pause();
    time::advance(Duration::from_secs(seconds)).await;
    time::resume();
    run_until_idle().await;
}

#[tokio::test]
async fn aborts_stalled_stream_only_inside_case() {
    let server = start_server(Config::default()).await;
    let (mut mid_case_call, mut idle_call) =
        (TowersCall::open(&server).await, TowersCall::open(&server).await);
    mid_case_call.send(create_uniform_request(&[2], 1));
    for _ in 0..3 {
        advance_clock(STALL_TIMEOUT_SECONDS).await;
    }
    assert_limit_error(
        &mid_case_call.next().await.expect_err("stalled"),
        "--stall-timeout",
        Retry::AfterDelay,
    );
    idle_call.send(create_uniform_request(&[1], 1));
    assert_eq!(idle_call.receive_heights().await, [1]);
}

#[tokio::test]
async fn aborts_call_stalled_inside_message() {
    let server = start_server(Config::default()).await;
    let connection = open_raw_connection(&server, 65_535).await;
    let (response, mut body) =
        start_raw_call(&connection, "/grpc.health.v1.Health/Check", &[("grpc-encoding", "gzip")])
            .await;
    body.send_data(vec![1, 0, 0, 16, 0].into(), false).expect("sent");
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    assert_limit_error(&read_raw_response(response).await.1, "sent nothing", Retry::AfterDelay);
}

#[tokio::test]
async fn enforces_deadline_over_whole_call() {
    let server = start_server(Config::default()).await;
    let connection = open_raw_connection(&server, 65_535).await;
    for (method, start) in [
        ("StreamTowers", frame_message(&create_uniform_request(&[9], 5))),
        ("BuildTower", encode_message_prefix(1 << 20)),
    ] {
        let (response, mut body) =
            start_raw_call(&connection, method, &[("grpc-timeout", "30S")]).await;
        body.send_data(start, false).expect("sent");
        advance_clock(30).await;
        assert_eq!(read_raw_response(response).await.1.code(), Code::DeadlineExceeded);
    }
}

#[tokio::test]
async fn enforces_deadline_on_stream_that_never_waits() {
    let server = start_server(Config::default()).await;
    let connection = open_raw_connection(&server, 65_535).await;
    // All of the case fits the initial window, so the handler always has a request to read.
    let next_cube = frame_message(&create_uniform_request(&[], 1));
    let case =
        [&frame_message(&create_uniform_request(&[3000], 0))[..], &next_cube.repeat(3000)].concat();
    let (towers, status) =
        make_raw_call(&connection, "StreamTowers", &[("grpc-timeout", "1n")], case.into()).await;
    assert_eq!((towers.len(), status.code()), (0, Code::DeadlineExceeded));
}

#[tokio::test]
async fn evicts_one_idle_stream_for_new_call() {
    let (server, mut idle) =
        (start_server(Config { max_streams: 50, ..Config::default() }).await, Vec::new());
    for _ in 0..50 {
        idle.push(TowersCall::open(&server).await);
    }
    find_corner(&server).await.expect_err("none has been idle for long");

    advance_clock(STALL_TIMEOUT_SECONDS).await;
    find_corner(&server).await.expect("an idle consumer is evicted");
    let mut ended = Vec::new();
    for stream in &mut idle {
        stream.send(create_uniform_request(&[1], 1));
        ended.extend(stream.next().await.err());
    }
    assert_eq!(ended.len(), 1);
    assert_limit_error(&ended[0], "--stall-timeout", Retry::AfterDelay);
}

#[tokio::test]
async fn evicts_only_large_idle_calls_for_memory() {
    let server = start_server(Config { max_memory: 40 << 20, ..Config::default() }).await;
    let mut small = TowersCall::open(&server).await;
    let connection = open_raw_connection(&server, 65_535).await;
    let mut large = Vec::new();
    for _ in 0..5 {
        let (response, mut body) = start_raw_call(&connection, "BuildTower", &[]).await;
        body.send_data(encode_message_prefix(4 << 20), false).expect("sent");
        large.push((response, body));
    }
    // Other traffic on their connection makes the calls idle, and not stalled.
    send_background_traffic(&connection, 2).await;

    call_stream_towers(&server, create_distinct_color_requests(100_000))
        .await
        .1
        .expect("idle calls are evicted");
    let mut evicted_count = 0;
    for (response, mut body) in large {
        // This ends a call that was not evicted, inside its message.
        let _ = body.send_data(Bytes::new(), true);
        let (_, status) = read_raw_response(response).await;
        if status.code() != Code::Internal {
            assert_limit_error(&status, "sent or read nothing", Retry::AfterDelay);
            evicted_count += 1;
        }
    }
    assert!((1..5).contains(&evicted_count), "only as many as are needed: {evicted_count}");
    small.send(create_uniform_request(&[1], 1));
    assert_eq!(small.receive_heights().await, [1]);
}

#[tokio::test]
async fn reports_stall_to_client_that_reads_late() {
    let server = start_server(Config::default()).await;
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[200_000], 200_000)), false)
        .expect("sent");
    for _ in 0..10 {
        run_until_idle().await;
    }
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    assert_limit_error(&read_raw_response(response).await.1, "read nothing", Retry::AfterDelay);
}

#[tokio::test]
async fn unblocks_client_that_sends_everything_before_reading() {
    let server = start_server(Config::default()).await;
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 65_535).await, "StreamTowers", &[]).await;
    let mut unsent =
        Bytes::from(frame_message(&create_uniform_request(&[50_000], 50_000)).repeat(30));
    let sending = tokio::spawn(async move {
        while !unsent.is_empty() {
            body.reserve_capacity(unsent.len());
            let capacity = poll_fn(|context| body.poll_capacity(context)).await;
            let part = unsent.split_to(capacity.expect("it is open").expect("no reset"));
            body.send_data(part, unsent.is_empty()).expect("sent");
        }
    });
    for _ in 0..10 {
        run_until_idle().await;
    }
    assert!(!sending.is_finished());
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    timeout(HANG_TIMEOUT, sending).await.expect("the rest is discarded").expect("sent");
    let (responses, status) = read_raw_response(response).await;
    assert_limit_error(&status, "read nothing", Retry::AfterDelay);
    assert!(!responses.is_empty());
}

#[tokio::test]
async fn keeps_calls_that_wait_behind_other_traffic() {
    let server = start_server(Config::default()).await;
    let connection = open_raw_connection(&server, 65_535).await;
    let (unread, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[200_000], 200_000)), true)
        .expect("sent");
    let (unsent, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[2], 1)), false).expect("sent");
    send_background_traffic(&connection, 5).await;
    body.send_data(frame_message(&create_uniform_request(&[], 1)), true).expect("sent");
    for response in [unsent, unread] {
        assert_eq!(read_raw_response(response).await.1.code(), Code::Ok);
    }
}

/// The client's flow-control windows are 1 GiB, and it sends nothing more, so only the socket shows
/// progress.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn delivers_whole_response_to_slow_steady_reader() {
    // The response must be larger than the system's send buffer can grow.
    const CUBE_COUNT: usize = 1_200_000;
    let server = start_server(Config::default()).await;
    let socket = tokio::net::TcpSocket::new_v4().expect("a socket");
    socket.set_recv_buffer_size(32 << 10).expect("an option");
    let address = server.address.parse().expect("an address");
    let mut socket = socket.connect(address).await.expect("a connection");
    let window = (1_u32 << 30).to_be_bytes();
    let request = [&[CUBE_COUNT as u32][..], &[]]
        .map(|sizes| frame_message(&create_uniform_request(sizes, CUBE_COUNT / 2)))
        .concat();
    let start = [
        PREFACE_AND_SETTINGS,
        &encode_frame(SETTINGS, 0, 0, &[&[0, 4], &window[..]].concat()),
        &encode_frame(WINDOW_UPDATE, 0, 0, &window),
        &encode_call_headers(1, "StreamTowers"),
    ];
    socket.write_all(&start.concat()).await.expect("sent");
    let mut response_bytes = 0;
    let mut headers = 0;
    let mut send_window = 65_535;
    for part in request.chunks(16 << 10) {
        while send_window < part.len() {
            let (kind, payload) = read_frame(&mut socket).await.expect("it is open");
            headers += usize::from(kind == HEADERS);
            // The connection's own updates are larger.
            if let (WINDOW_UPDATE, &[0, 0, high, low]) = (kind, &payload[..]) {
                send_window += usize::from(u16::from_be_bytes([high, low]));
            }
        }
        send_window -= part.len();
        socket.write_all(&encode_frame(DATA, 0, 1, part)).await.expect("sent");
    }
    socket.write_all(&encode_frame(DATA, END_STREAM, 1, &[])).await.expect("sent");

    while headers < 2 {
        let (kind, payload) = read_frame(&mut socket).await.expect("it is open");
        headers += usize::from(kind == HEADERS);
        let before = response_bytes;
        response_bytes += if kind == DATA { payload.len() } else { 0 };
        if response_bytes / 150_000 > before / 150_000 {
            advance_clock(STALL_TIMEOUT_SECONDS * 3 / 4).await;
        }
    }
    assert!(response_bytes > 5 * CUBE_COUNT, "{response_bytes}");
}

#[tokio::test]
async fn keeps_slow_browser_and_closes_stalled_one() {
    let origins = vec!["https://app.test".to_owned()];
    let server = start_server(Config { grpc_web_origins: origins, ..Config::default() }).await;
    let body = frame_message(&BuildTowerRequest { cubes: vec![[1; 6].into(); 10_000] });
    let head = format_grpc_web_head(body.len());
    let mut steady = connect_and_send(&server, head.as_bytes()).await;
    let mut stopped = connect_and_send(&server, &head.as_bytes()[..20]).await;
    for part in body.chunks(20_000) {
        advance_clock(STALL_TIMEOUT_SECONDS * 3 / 4).await;
        steady.write_all(part).await.expect("sent");
    }
    let mut response = Vec::new();
    steady.read_to_end(&mut response).await.expect("a response");
    assert!(String::from_utf8_lossy(&response).contains("grpc-status:0"));
    assert_eq!(timeout(HANG_TIMEOUT, stopped.read(&mut [0])).await.expect("closed").ok(), Some(0));
}

#[tokio::test]
async fn evicts_connection_idle_since_last_call() {
    let server = start_server(Config { max_connections: 1, ..Config::default() }).await;
    let mut socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    advance_clock(10).await;
    let call =
        [encode_call_headers(1, "StreamTowers"), encode_frame(DATA, END_STREAM, 1, &[])].concat();
    socket.write_all(&call).await.expect("sent");
    run_until_idle().await;
    assert_connection_is_evicted(&server).await;
}

#[tokio::test]
async fn evicts_connection_with_unread_response() {
    let server = start_server(Config { max_connections: 1, ..Config::default() }).await;
    let (response, mut body) =
        start_raw_call(&open_raw_connection(&server, 1000).await, "BuildTower", &[]).await;
    body.send_data(
        frame_message(&BuildTowerRequest { cubes: to_named_cubes(&[[1; 6]; 9000]) }),
        true,
    )
    .expect("sent");
    let _unread = response.await.expect("headers");
    assert_connection_is_evicted(&server).await;
}

#[tokio::test]
async fn evicts_connection_with_only_health_watch() {
    let server = start_server(Config { max_connections: 1, ..Config::default() }).await;
    let mut watcher = HealthClient::new(connect_channel(&server).await);
    let _watch = watcher.watch(HealthCheckRequest::default()).await.expect("headers");
    assert_connection_is_evicted(&server).await;
}

/// A connection with no call but an idle one is evicted for a new one.
async fn assert_connection_is_evicted(server: &Endpoint) {
    let error = find_corner(server).await.expect_err("full");
    assert_limit_error(&error, "--max-connections", Retry::AfterDelay);
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    find_corner(server).await.expect("an idle consumer is evicted");
}

#[tokio::test]
async fn closes_connection_with_incomplete_handshake() {
    let server = start_server(Config::default()).await;
    let sockets = [
        connect_and_send(&server, b"").await,
        connect_and_send(&server, &PREFACE_AND_SETTINGS[..10]).await,
    ];
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    for socket in sockets {
        read_frames_until_closed(socket).await;
    }
}

#[tokio::test]
async fn closes_idle_connection_with_goaway() {
    let server = start_server(Config::default()).await;
    let socket = connect_and_send(&server, PREFACE_AND_SETTINGS).await;
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    assert!(read_frames_until_closed(socket).await.iter().any(|(kind, _)| *kind == GOAWAY));
}

#[tokio::test]
async fn disconnects_peer_that_ignores_keepalive() {
    let server = start_server(Config::default()).await;
    let call = [PREFACE_AND_SETTINGS, &encode_call_headers(1, "StreamTowers")].concat();
    let socket = connect_and_send(&server, &call).await;
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    advance_clock(STALL_TIMEOUT_SECONDS).await;
    let kinds: Vec<u8> =
        read_frames_until_closed(socket).await.into_iter().map(|(kind, _)| kind).collect();
    assert!(kinds.contains(&PING) && kinds.last() == Some(&GOAWAY), "{kinds:?}");
}

#[tokio::test]
async fn finishes_stream_after_max_connection_age() {
    let server = start_server(Config {
        max_connection_age: Some(Duration::from_secs(10)),
        ..Config::default()
    })
    .await;
    let connection = open_raw_connection(&server, 65_535).await;
    let (response, mut body) = start_raw_call(&connection, "StreamTowers", &[]).await;
    body.send_data(frame_message(&create_uniform_request(&[2], 1)), false).expect("sent");
    advance_clock(12).await;
    advance_clock(30).await;
    assert!(connection.ready().await.expect_err("it has had GOAWAY").is_go_away());
    body.send_data(frame_message(&create_uniform_request(&[], 1)), true).expect("sent");
    assert_eq!(read_raw_response(response).await.1.code(), Code::Ok);
}

#[tokio::test]
async fn aborts_unfinished_stream_at_drain_timeout() {
    let shutdown = CancellationToken::new();
    let (server, serving) =
        start_server_with_shutdown(Config::default(), shutdown.clone().cancelled_owned()).await;
    let mut unfinished = TowersCall::open(&server).await;
    unfinished.send(create_uniform_request(&[1, 2], 2));
    assert_eq!(unfinished.receive_heights().await, [1]);
    shutdown.cancel();
    advance_clock(9).await;
    assert_eq!(unfinished.next().await.expect_err("ended").code(), Code::Unavailable);
    serving.await.expect("a clean end");
}

#[tokio::test]
async fn accepts_maximum_config_values_and_rejects_zeros() {
    let unlimited = Config {
        max_cubes: u32::MAX,
        max_memory: usize::MAX,
        max_streams: usize::MAX,
        max_connections: usize::MAX,
        max_connection_age: Some(Duration::MAX),
        stall_timeout: Duration::MAX,
        drain_timeout: Duration::MAX,
        ..Config::default()
    };
    let shutdown = CancellationToken::new();
    let (server, serving) =
        start_server_with_shutdown(unlimited, shutdown.clone().cancelled_owned()).await;
    call_stream_towers(&server, create_distinct_color_requests(60_000))
        .await
        .1
        .expect("a response");
    let (mut socket, mut response) =
        (connect_and_send(&server, b"GET / HTTP/1.1\r\n\r\n").await, String::new());
    socket.read_to_string(&mut response).await.expect("a response");
    assert!(response.starts_with("HTTP/1.1 415"));
    drop(socket);
    shutdown.cancel();
    serving.await.expect("a clean end");

    for config in [
        Config { max_streams: 0, ..Config::default() },
        Config { stall_timeout: Duration::ZERO, ..Config::default() },
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let error = serve(listener, config, async {}).await.expect_err("no call could work");
        assert!(error.to_string().ends_with("must be above zero"), "{error}");
    }
}

/// Makes `call_count` calls on `connection`, each followed by most of the stall timeout.
async fn send_background_traffic(
    connection: &h2::client::SendRequest<bytes::Bytes>,
    call_count: u32,
) {
    for _ in 0..call_count {
        let body = frame_message(&create_uniform_request(&[5000], 5000));
        make_raw_call(connection, "StreamTowers", &[], body).await;
        advance_clock(STALL_TIMEOUT_SECONDS * 3 / 4).await;
    }
}
