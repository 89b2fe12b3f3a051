//! Compares the direct messages with the generated ones.

use std::fmt::Debug;

use cubes_solver::{BatchSolver, Corner, Cube, Layer, Towers};
use prost::Message;

use super::*;
use crate::v1;

/// Unknown fields of each wire type, then nested groups.
const UNKNOWN_FIELDS: &[u8] = b"\x78\x81\x01\x7912345678\x7a\x01x\x7d1234\x7b\x73\x08\x01\x74\x7c";

fn create_sample_cubes() -> Vec<v1::Cube> {
    let cubes = [[1, 2, 3, 4, 5, 6], [7; 6], [0, 1, 127, 128, 70_000, u32::MAX], [1; 6]];
    cubes.map(v1::Cube::from).into()
}

fn decode<T: DecodeRequest>(message: &[u8]) -> Option<T> {
    T::decode(message.to_vec().into(), &mut |_| Ok(())).ok()
}

fn unpack(cases: Cases) -> (Vec<u32>, Vec<Cube>) {
    (cases.case_sizes, cases.cubes.into_cubes().expect("validated cubes"))
}

/// Compares the results for `request` with each byte changed, and truncated at each length.
fn assert_decoders_agree<M: Message + Default, D: DecodeRequest, T: Debug + PartialEq>(
    request: M,
    validate_generated: impl Fn(M) -> Option<T>,
    validate_direct: impl Fn(D) -> Option<T>,
) {
    let original = [UNKNOWN_FIELDS, &request.encode_to_vec()].concat();
    assert!(decode(&original).and_then(&validate_direct).is_some());
    for index in 0..original.len() {
        let mutations = (0..=u8::MAX).map(|byte| {
            let mut message = original.clone();
            message[index] = byte;
            message
        });
        for message in mutations.chain([original[..index].to_vec()]) {
            let expected = M::decode(&message[..]).ok().and_then(&validate_generated);
            assert_eq!(decode(&message).and_then(&validate_direct), expected, "{message:?}");
        }
    }
}

#[test]
fn unary_requests_decode_as_with_prost_after_any_mutation() {
    assert_decoders_agree(
        v1::BuildTowerRequest { cubes: create_sample_cubes() },
        |request| request.checked_cubes().ok(),
        |request: BuildTowerRequest| Some(unpack(request.validate().ok()?).1),
    );
    assert_decoders_agree(
        v1::CheckTowerRequest {
            cubes: create_sample_cubes(),
            layers: vec![v1::Layer { cube_number: 1, top_face: 2 }; 2],
        },
        |request| request.checked_cubes().ok().zip(request.checked_layers().ok()),
        |request: CheckTowerRequest| {
            request.validate().ok().map(|(case, layers)| (unpack(case).1, layers))
        },
    );
    assert_decoders_agree(
        v1::BatchBuildTowersRequest {
            requests: vec![v1::BuildTowerRequest { cubes: create_sample_cubes() }; 2],
        },
        |batch| {
            let cases = batch.requests.iter().map(|request| request.checked_cubes().ok());
            let cases: Vec<_> = cases.collect::<Option<_>>()?;
            Some((cases.iter().map(|case| case.len() as u32).collect(), cases.concat()))
        },
        |batch: BatchBuildTowersRequest| batch.validate().ok().map(unpack),
    );
}

#[test]
fn stream_requests_decode_as_with_prost_after_any_mutation() {
    let packed = v1::PackedCubes { bytes_per_color: 2, colors: vec![3; 24].into() };
    for (cubes, packed_cubes) in [(create_sample_cubes(), None), (Vec::new(), Some(packed))] {
        assert_decoders_agree(
            v1::StreamCornersRequest { cubes: cubes.clone(), packed_cubes: packed_cubes.clone() },
            |mut request| request.take_cubes().ok()?.into_cubes().ok(),
            |request: StreamCornersRequest| request.validate().ok()?.into_cubes().ok(),
        );
        assert_decoders_agree(
            v1::StreamTowersRequest { case_sizes: vec![1, 300], cubes, packed_cubes },
            |mut request| {
                let cubes = request.take_case_cubes(0).ok()?.into_cubes().ok()?;
                Some((request.case_sizes, cubes))
            },
            |request: StreamTowersRequest| {
                request.validate(&BatchSolver::default()).ok().map(unpack)
            },
        );
    }
}

#[track_caller]
fn assert_heap_is_reserved<T: DecodeRequest>(message: Vec<u8>) {
    let message = bytes::Bytes::from(message);
    let mut reserved_bytes = 0;
    let mut request = None;
    let heap = allocation_counter::measure(|| {
        let mut reserve_memory = |bytes| {
            reserved_bytes += bytes;
            Ok(())
        };
        request = T::decode(message.clone(), &mut reserve_memory).ok();
    });
    let tolerance_bytes = 1024;
    assert!(
        heap.bytes_max as usize <= reserved_bytes + tolerance_bytes,
        "{heap:?}, {reserved_bytes}"
    );
    let memory = request.expect("valid protobuf").memory();
    assert!(memory.abs_diff(heap.bytes_current as usize) <= tolerance_bytes, "{heap:?}, {memory}");
}

#[test]
fn decoders_reserve_memory_before_they_allocate() {
    let widening = [0, 300, u32::MAX].map(|color| vec![v1::Cube::from([color; 6]); 3000]).concat();
    let narrowing = widening.iter().copied().rev().collect();
    for cubes in [vec![[1; 6].into(); 9000], vec![v1::Cube::default(); 9000], widening, narrowing] {
        let one_cube_case = |&cube| v1::BuildTowerRequest { cubes: vec![cube] };
        let batch =
            v1::BatchBuildTowersRequest { requests: cubes.iter().map(one_cube_case).collect() };
        assert_heap_is_reserved::<BatchBuildTowersRequest>(batch.encode_to_vec());
        let layers = vec![v1::Layer { cube_number: 0, top_face: 1 }; 9000];
        let check = v1::CheckTowerRequest { cubes: cubes.clone(), layers };
        assert_heap_is_reserved::<CheckTowerRequest>(check.encode_to_vec());
        for case_size in [1, 500] {
            let case_sizes = vec![case_size; 9000];
            let stream =
                v1::StreamTowersRequest { case_sizes, cubes: cubes.clone(), packed_cubes: None };
            assert_heap_is_reserved::<StreamTowersRequest>(stream.encode_to_vec().repeat(3));
        }
    }
    let unpacked_case_sizes = b"\x08\x01".repeat(9000);
    assert_heap_is_reserved::<StreamTowersRequest>(unpacked_case_sizes);
    let empty_requests = b"\x0a\x00".repeat(2 << 20);
    assert_heap_is_reserved::<BatchBuildTowersRequest>(empty_requests);
}

fn encode(response: impl EncodeResponse) -> Vec<u8> {
    let mut buffer = Vec::new();
    response.encode(&mut buffer);
    buffer
}

#[test]
fn responses_encode_as_with_prost() {
    for heights in [vec![], vec![1], vec![127, 2], vec![1, 128, 20_000]] {
        let placements: Vec<u32> = (0..heights.iter().sum()).map(|index| 77 * index).collect();
        let towers = Towers { heights: heights.clone(), placements: placements.clone() };
        let expected = v1::StreamTowersResponse::from_placements(heights, &placements);
        assert_eq!(encode(StreamTowersResponse(towers.clone())), expected.encode_to_vec());

        let to_response = |layers: Vec<Layer>| v1::BuildTowerResponse {
            layers: layers.into_iter().map(Into::into).collect(),
        };
        let expected = to_response(towers.layers().flatten().collect());
        assert_eq!(encode(BuildTowerResponse(towers.clone())), expected.encode_to_vec());
        let expected =
            v1::BatchBuildTowersResponse { responses: towers.layers().map(to_response).collect() };
        assert_eq!(encode(BatchBuildTowersResponse(towers)), expected.encode_to_vec());
    }
    for corners in [vec![], [[None; 8], Corner::ALL.map(Some)].concat().repeat(20)] {
        let expected = v1::StreamCornersResponse::from(corners.clone());
        assert_eq!(encode(StreamCornersResponse(corners)), expected.encode_to_vec());
    }
}
