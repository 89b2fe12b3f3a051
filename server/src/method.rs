//! The table of RPCs. Metrics and logs take their names from here, never from a client.

/// A health or reflection request holds only a name, and anyone may send one to health.
const MAX_STANDARD_REQUEST_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Cubes,
    Health,
    ReflectionV1,
    ReflectionV1Alpha,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RpcKind {
    Unary,
    ServerStream,
    BidiStream,
}

const METHODS: [(Service, &str, RpcKind); 11] = [
    (Service::Cubes, "BuildTower", RpcKind::Unary),
    (Service::Cubes, "BatchBuildTowers", RpcKind::Unary),
    (Service::Cubes, "CheckTower", RpcKind::Unary),
    (Service::Cubes, "FindCorner", RpcKind::Unary),
    (Service::Cubes, "StreamTowers", RpcKind::BidiStream),
    (Service::Cubes, "StreamCorners", RpcKind::BidiStream),
    (Service::Health, "Check", RpcKind::Unary),
    (Service::Health, "Watch", RpcKind::ServerStream),
    (Service::ReflectionV1, "ServerReflectionInfo", RpcKind::BidiStream),
    (Service::ReflectionV1Alpha, "ServerReflectionInfo", RpcKind::BidiStream),
    (Service::Unknown, "unknown", RpcKind::Unary),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Method {
    /// The method's index in [`Method::all`].
    pub(crate) index: usize,
}

impl Method {
    const UNKNOWN: Self = Self { index: METHODS.len() - 1 };

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..METHODS.len()).map(|index| Self { index })
    }

    /// The method at `/service/name`.
    pub(crate) fn from_path(path: &str) -> Self {
        let names = path.strip_prefix('/').and_then(|path| path.split_once('/'));
        let found = Self::all().find(|known| names == Some((known.service().name(), known.name())));
        found.unwrap_or(Self::UNKNOWN)
    }

    pub(crate) fn service(self) -> Service {
        METHODS[self.index].0
    }

    pub(crate) fn name(self) -> &'static str {
        METHODS[self.index].1
    }

    pub(crate) fn kind(self) -> RpcKind {
        METHODS[self.index].2
    }

    pub(crate) fn max_request_bytes(self) -> usize {
        match self.service() {
            Service::Cubes => cubes_proto::MAX_MESSAGE_BYTES,
            _ => MAX_STANDARD_REQUEST_BYTES,
        }
    }

    pub(crate) fn message_size_hint(self) -> &'static str {
        match self.name() {
            "BuildTower" => "send the cubes to StreamTowers, in smaller messages",
            "BatchBuildTowers" => "send smaller batches, or use StreamTowers for one large case",
            "CheckTower" => {
                "check a tower of this size with `cubes check`, \
                 or check its layers yourself and get the tallest height from StreamTowers"
            }
            _ => "send smaller messages",
        }
    }
}

impl Service {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cubes => cubes_proto::v1::cube_service_server::SERVICE_NAME,
            Self::Health => "grpc.health.v1.Health",
            Self::ReflectionV1 => "grpc.reflection.v1.ServerReflection",
            Self::ReflectionV1Alpha => "grpc.reflection.v1alpha.ServerReflection",
            Self::Unknown => "unknown",
        }
    }
}

impl RpcKind {
    /// The `grpc_type` label that dashboards expect.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Unary => "unary",
            Self::ServerStream => "server_stream",
            Self::BidiStream => "bidi_stream",
        }
    }
}
