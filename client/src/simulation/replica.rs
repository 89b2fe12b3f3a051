//! An in-memory gRPC server whose faults a test chooses.

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use cubes_proto::PUSHBACK_KEY;
use cubes_proto::v1::{StreamTowersRequest, StreamTowersResponse};
use cubes_solver::{Batch, BatchSolver, Towers};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, Request, Response};
use parking_lot::Mutex;
use prost::Message;
use tokio::io::{DuplexStream, duplex};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};
use tonic_health::pb::HealthCheckResponse;
use tonic_health::pb::health_check_response::ServingStatus;

/// What a replica is about to handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Event {
    Dial,
    HealthCheck,
    Batch,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Behavior {
    /// Succeeds, after sending a heartbeat each second for this many seconds.
    Succeed { queue_seconds: u32 },
    /// Fails before the response headers.
    Fail(Fault),
    /// Sends one heartbeat and up to this many layers, and then fails.
    Interrupt { layer_count: usize, fault: Fault },
}

impl Behavior {
    pub(super) const SUCCEED: Self = Self::Succeed { queue_seconds: 0 };
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Freeze,
    Disconnect,
    ResetStream,
    /// A status, with the value of `grpc-retry-pushback-ms` if it has one.
    Status(Code, Option<i32>),
}

type ChooseBehavior = dyn FnMut(Event) -> Behavior + Send;

#[derive(Clone)]
pub(super) struct Replica(Arc<Mutex<ChooseBehavior>>);

impl Replica {
    pub(super) fn new(choose_behavior: impl FnMut(Event) -> Behavior + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(choose_behavior)))
    }

    fn choose_behavior(&self, event: Event) -> Behavior {
        self.0.lock()(event)
    }

    pub(super) async fn dial(self) -> io::Result<DuplexStream> {
        match self.choose_behavior(Event::Dial) {
            Behavior::Fail(Fault::Freeze) => pending().await,
            Behavior::Fail(Fault::Disconnect) => Err(io::ErrorKind::ConnectionRefused.into()),
            _ => {
                let (client_end, server_end) = duplex(1 << 16);
                tokio::spawn(self.serve_connection(server_end));
                Ok(client_end)
            }
        }
    }

    async fn serve_connection(self, stream: DuplexStream) -> Option<()> {
        let mut connection = h2::server::handshake(stream).await.ok()?;
        let disconnect = CancellationToken::new();
        loop {
            let (request, responder) =
                disconnect.run_until_cancelled(connection.accept()).await??.ok()?;
            let is_health_check = request.uri().path().ends_with("/Check");
            let event = if is_health_check { Event::HealthCheck } else { Event::Batch };
            let rpc = Rpc { responder, body: None, disconnect: disconnect.clone() };
            tokio::spawn(rpc.serve(request, event, self.choose_behavior(event)));
        }
    }
}

struct Rpc {
    responder: SendResponse<Bytes>,
    /// It is set once the response headers are sent.
    body: Option<SendStream<Bytes>>,
    disconnect: CancellationToken,
}

impl Rpc {
    async fn serve(
        mut self,
        request: Request<RecvStream>,
        event: Event,
        behavior: Behavior,
    ) -> Option<()> {
        let (queue_seconds, max_layer_count, fault) = match behavior {
            Behavior::Fail(fault) => return self.fail(fault).await,
            Behavior::Succeed { queue_seconds } => (queue_seconds, usize::MAX, None),
            Behavior::Interrupt { layer_count, fault } => (1, layer_count, Some(fault)),
        };
        if event == Event::HealthCheck {
            self.send_message(&HealthCheckResponse { status: ServingStatus::Serving.into() })?;
            return self.send_status(Code::Ok, None);
        }
        for _ in 0..queue_seconds {
            self.send_message(&StreamTowersResponse::default())?;
            sleep(Duration::from_secs(1)).await;
        }
        let responses = solve_request(request.into_body()).await?;
        for response in responses.iter().take(max_layer_count) {
            self.send_message(response)?;
            sleep(Duration::from_millis(1)).await;
        }
        match fault {
            Some(fault) => self.fail(fault).await,
            None => self.send_status(Code::Ok, None),
        }
    }

    async fn fail(mut self, fault: Fault) -> Option<()> {
        match fault {
            Fault::Freeze => pending().await,
            Fault::Disconnect => self.disconnect.cancel(),
            Fault::ResetStream => self.responder.send_reset(h2::Reason::INTERNAL_ERROR),
            Fault::Status(code, pushback) => self.send_status(code, pushback)?,
        }
        Some(())
    }

    fn start_body(&mut self) -> Option<&mut SendStream<Bytes>> {
        if self.body.is_none() {
            let head = Response::builder().header("content-type", "application/grpc");
            self.body = Some(self.responder.send_response(head.body(()).ok()?, false).ok()?);
        }
        self.body.as_mut()
    }

    fn send_message(&mut self, message: &impl Message) -> Option<()> {
        let length = (message.encoded_len() as u32).to_be_bytes();
        let frame = [&[0], &length[..], &message.encode_to_vec()].concat();
        self.start_body()?.send_data(frame.into(), false).ok()
    }

    fn send_status(&mut self, code: Code, pushback: Option<i32>) -> Option<()> {
        let mut trailers = HeaderMap::new();
        trailers.insert(Status::GRPC_STATUS, (code as i32).into());
        if let Some(milliseconds) = pushback {
            trailers.insert(PUSHBACK_KEY, milliseconds.into());
        }
        self.start_body()?.send_trailers(trailers).ok()
    }
}

/// Returns one response for each layer, or `None` if the client cancels the RPC.
async fn solve_request(mut body: RecvStream) -> Option<Vec<StreamTowersResponse>> {
    let mut bytes = Vec::new();
    while let Some(data) = body.data().await {
        bytes.extend(data.ok()?);
    }
    let mut solver = BatchSolver::default();
    let mut towers = Towers::default();
    let mut frames = &bytes[..];
    while frames.try_get_u8().is_ok() {
        let length = frames.get_u32() as usize;
        let mut request = StreamTowersRequest::decode(frames.split_off(..length)?).ok()?;
        let cubes = request.take_cubes().ok()?.unpack().ok()?;
        solver.solve(&Batch { case_sizes: request.case_sizes, cubes }, &mut towers).ok()?;
    }
    let mut responses = Vec::new();
    for tower in towers.iter() {
        for (index, &placement) in tower.iter().enumerate() {
            let heights = if index == 0 { vec![tower.len() as u32] } else { Vec::new() };
            responses.push(StreamTowersResponse::from_placements(heights, &[placement]));
        }
    }
    Some(responses)
}
