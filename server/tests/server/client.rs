//! Ways to call the server: through the generated client, and as raw HTTP/2.

use std::io::Read;

use bytes::Bytes;
use cubes_proto::v1::cube_service_client::CubeServiceClient;
use cubes_proto::v1::{
    self, FindCornerRequest, PackedCubes, StreamTowersRequest, StreamTowersResponse,
};
use cubes_solver::Cube;
use h2::client::{ResponseFuture, SendRequest};
use prost::Message;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::Channel;
use tonic::{Code, Status, Streaming};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;
use tonic_types::StatusExt;

use crate::process::{Endpoint, HANG_TIMEOUT};

pub async fn connect_channel(server: &Endpoint) -> Channel {
    Channel::from_shared(server.url()).expect("a URL").connect().await.expect("a connection")
}

pub async fn connect_client(server: &Endpoint) -> CubeServiceClient<Channel> {
    CubeServiceClient::new(connect_channel(server).await)
}

pub async fn find_corner(server: &Endpoint) -> Result<(), Status> {
    connect_client(server)
        .await
        .find_corner(FindCornerRequest { cube: Some([1; 6].into()) })
        .await
        .map(drop)
}

/// Calls again after each temporary error, as a client of a busy server would.
pub async fn retry_until_served(server: &Endpoint) {
    let retrying = async {
        while find_corner(server).await.is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    timeout(HANG_TIMEOUT, retrying).await.expect("a call is admitted");
}

pub async fn check_health(server: &Endpoint) {
    let response =
        HealthClient::new(connect_channel(server).await).check(HealthCheckRequest::default()).await;
    assert_eq!(response.expect("a health response").into_inner().status().as_str_name(), "SERVING");
}

pub fn to_named_cubes(cubes: &[Cube]) -> Vec<v1::Cube> {
    cubes.iter().map(|&cube| cube.into()).collect()
}

pub fn pack_cubes(cubes: &[Cube], bytes_per_color: u32) -> Option<PackedCubes> {
    let bytes = |color: &u32| color.to_le_bytes().into_iter().take(bytes_per_color as usize);
    Some(PackedCubes { bytes_per_color, colors: cubes.iter().flatten().flat_map(bytes).collect() })
}

/// Declares `case_sizes`, and holds `cube_count` cubes that all stack.
pub fn create_uniform_request(case_sizes: &[u32], cube_count: usize) -> StreamTowersRequest {
    let packed_cubes =
        Some(PackedCubes { bytes_per_color: 1, colors: vec![1; 6 * cube_count].into() });
    StreamTowersRequest { case_sizes: case_sizes.to_vec(), cubes: Vec::new(), packed_cubes }
}

/// A StreamTowers call that stays open until it is told to finish.
pub struct TowersCall {
    requests: Option<mpsc::UnboundedSender<StreamTowersRequest>>,
    responses: Streaming<StreamTowersResponse>,
}

impl TowersCall {
    pub async fn open(server: &Endpoint) -> Self {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let request = UnboundedReceiverStream::new(outgoing);
        let responses =
            connect_client(server).await.stream_towers(request).await.expect("headers come first");
        Self { requests: Some(requests), responses: responses.into_inner() }
    }

    pub fn send(&self, request: StreamTowersRequest) {
        // After an error nothing receives it, and `next` says why.
        let _ = self.requests.as_ref().expect("still open").send(request);
    }

    pub async fn next(&mut self) -> Result<Option<StreamTowersResponse>, Status> {
        timeout(HANG_TIMEOUT, self.responses.message()).await.expect("no hang")
    }

    pub async fn receive_heights(&mut self) -> Vec<u32> {
        self.next().await.expect("no error").expect("a response").heights
    }

    /// Half-closes, and returns the remaining responses and the status.
    pub async fn finish(mut self) -> (Vec<StreamTowersResponse>, Result<(), Status>) {
        self.requests = None;
        let mut responses = Vec::new();
        loop {
            match self.next().await {
                Ok(Some(response)) => responses.push(response),
                end => return (responses, end.map(drop)),
            }
        }
    }
}

pub async fn call_stream_towers(
    server: &Endpoint,
    requests: impl IntoIterator<Item = StreamTowersRequest>,
) -> (Vec<StreamTowersResponse>, Result<(), Status>) {
    let towers = TowersCall::open(server).await;
    for request in requests {
        towers.send(request);
    }
    towers.finish().await
}

/// A connection on which each stream can receive `window` bytes before it has to read.
pub async fn open_raw_connection(server: &Endpoint, window: u32) -> SendRequest<Bytes> {
    let socket = TcpStream::connect(&server.address).await.expect("a connection");
    let mut builder = h2::client::Builder::new();
    builder.initial_window_size(window).initial_connection_window_size(1 << 30);
    socket.set_nodelay(true).expect("an option");
    let (sender, connection) = builder.handshake(socket).await.expect("a handshake");
    tokio::spawn(connection);
    sender
}

pub async fn start_raw_call(
    connection: &SendRequest<Bytes>,
    method: &str,
    headers: &[(&str, &str)],
) -> (ResponseFuture, h2::SendStream<Bytes>) {
    let service = if method.starts_with('/') { "" } else { "/cubes.v1.CubeService/" };
    let mut request = http::Request::post(format!("http://test{service}{method}"));
    for (name, value) in
        [("content-type", "application/grpc"), ("te", "trailers")].iter().chain(headers)
    {
        request = request.header(*name, *value);
    }
    let mut connection = connection.clone().ready().await.expect("capacity for a stream");
    connection.send_request(request.body(()).expect("a request"), false).expect("a stream")
}

/// Sends a whole request, and returns the body of the response and its status.
pub async fn make_raw_call(
    connection: &SendRequest<Bytes>,
    method: &str,
    headers: &[(&str, &str)],
    request: Bytes,
) -> (Vec<u8>, Status) {
    let (response, mut body) = start_raw_call(connection, method, headers).await;
    // An error may already have ended the stream.
    let _ = body.send_data(request, true);
    read_raw_response(response).await
}

/// The body of the response, and its status.
pub async fn read_raw_response(response: ResponseFuture) -> (Vec<u8>, Status) {
    let (head, mut body) =
        timeout(HANG_TIMEOUT, response).await.expect("no hang").expect("headers").into_parts();
    let mut bytes = Vec::new();
    while let Some(data) = timeout(HANG_TIMEOUT, body.data()).await.expect("no hang") {
        let data = data.expect("data");
        let _ = body.flow_control().release_capacity(data.len());
        bytes.extend(data);
    }
    let status = match Status::from_header_map(&head.headers) {
        None => Status::from_header_map(&body.trailers().await.expect("an end").expect("trailers")),
        status => status,
    };
    (bytes, status.expect("a status"))
}

pub fn encode_message_prefix(length: u32) -> Bytes {
    [&[0], &length.to_be_bytes()[..]].concat().into()
}

pub fn frame_message(message: &impl Message) -> Bytes {
    [&encode_message_prefix(message.encoded_len() as u32)[..], &message.encode_to_vec()]
        .concat()
        .into()
}

#[derive(Debug, PartialEq)]
pub enum Retry {
    AfterDelay,
    Never,
}

#[track_caller]
pub fn assert_limit_error(status: &Status, limit: &str, retry: Retry) {
    assert_eq!(status.code(), Code::ResourceExhausted, "{status:?}");
    assert!(status.message().contains(limit), "{status:?}");
    let pushback = status.metadata().get("grpc-retry-pushback-ms").expect("a pushback");
    assert_eq!(pushback == "-1", retry == Retry::Never, "{status:?}");
    assert_eq!(pushback == "0", status.message().contains("--stall-timeout"), "{status:?}");
    assert_eq!(
        status.get_details_retry_info().map_or(Retry::Never, |_| Retry::AfterDelay),
        retry,
        "{status:?}"
    );
}

/// The requests for one case of `size` cubes whose colors are large and all different.
pub fn create_distinct_color_requests(size: u32) -> Vec<StreamTowersRequest> {
    let cubes: Vec<Cube> = (0..size)
        .map(|cube| std::array::from_fn(|face| u32::MAX - 6 * cube - face as u32))
        .collect();
    let mut case_sizes = vec![size];
    let request = |cubes| StreamTowersRequest {
        case_sizes: std::mem::take(&mut case_sizes),
        cubes: Vec::new(),
        packed_cubes: pack_cubes(cubes, 4),
    };
    cubes.chunks(10_000).map(request).collect()
}

/// The same cubes each time, with colors below `colors`.
pub fn generate_random_cubes(cube_count: usize, colors: u32) -> Vec<Cube> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..cube_count).map(|_| std::array::from_fn(|_| random.u32(..colors))).collect()
}

pub fn compress(encoding: &str, bytes: &[u8]) -> Vec<u8> {
    let level = flate2::Compression::fast();
    let mut compressed = Vec::new();
    let read_result = match encoding {
        "gzip" => flate2::read::GzEncoder::new(bytes, level).read_to_end(&mut compressed),
        _ => flate2::read::ZlibEncoder::new(bytes, level).read_to_end(&mut compressed),
    };
    read_result.map(|_| compressed).expect("it is in memory")
}

/// A framed message, compressed and framed again.
pub fn compress_message(encoding: &str, message: &Bytes) -> Bytes {
    if encoding == "identity" {
        return message.clone();
    }
    let payload = compress(encoding, &message[5..]);
    [&[1], &encode_message_prefix(payload.len() as u32)[1..], &payload].concat().into()
}

/// The HTTP/1.1 head of a gRPC-Web BuildTower request from `https://app.test`.
pub fn format_grpc_web_head(content_length: usize) -> String {
    format!(
        "POST /cubes.v1.CubeService/BuildTower HTTP/1.1\r\nhost: test\r\ncontent-length: {content_length}\r\n\
         content-type: application/grpc-web+proto\r\norigin: https://app.test\r\n\r\n"
    )
}
