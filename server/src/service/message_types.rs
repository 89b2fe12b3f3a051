//! The Rust type of each message of `cubes.proto`, for the generated service.
//!
//! Requests decode directly into the solver's types, and each carries the reservation for its memory.

use cubes_proto::{direct, v1};
pub(crate) use direct::{
    BatchBuildTowersResponse, BuildTowerResponse, StreamCornersResponse, StreamTowersResponse,
};
pub(crate) use v1::{CheckTowerResponse, FindCornerResponse};

use crate::resources::Reserved;

pub(crate) type BuildTowerRequest = Reserved<direct::BuildTowerRequest>;
pub(crate) type BatchBuildTowersRequest = Reserved<direct::BatchBuildTowersRequest>;
pub(crate) type CheckTowerRequest = Reserved<direct::CheckTowerRequest>;
pub(crate) type FindCornerRequest = Reserved<v1::FindCornerRequest>;
pub(crate) type StreamTowersRequest = Reserved<direct::StreamTowersRequest>;
pub(crate) type StreamCornersRequest = Reserved<direct::StreamCornersRequest>;
