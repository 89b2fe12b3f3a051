//! The two streaming calls: how cases and towers are split into messages.

use cubes_proto::v1::{self, Corner, PackedCubes, StreamCornersRequest, StreamTowersRequest};
use cubes_solver::{Cube, Layer, tallest_tower};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use prost::Message;
use tokio_stream::StreamExt;
use tonic::Code;

use crate::client::*;
use crate::process::Server;

fn collect_towers(responses: Vec<v1::StreamTowersResponse>) -> Vec<Vec<Layer>> {
    let mut towers = cubes_solver::Towers::default();
    responses.iter().for_each(|response| response.append_to(&mut towers).expect("well formed"));
    towers.layers().collect()
}

/// The cases, split at random positions, each chunk in a random form.
fn split_into_requests(cases: &[Vec<Cube>], random: &mut impl Rng) -> Vec<StreamTowersRequest> {
    let mut cubes = cases.iter().flat_map(|case| {
        case.iter()
            .enumerate()
            .map(|(index, &cube)| ((index == 0).then_some(case.len() as u32), cube))
    });
    let mut remaining_cube_count: usize = cases.iter().map(Vec::len).sum();
    let mut requests = Vec::new();
    while remaining_cube_count > 0 {
        let (sizes, chunk): (Vec<_>, Vec<_>) =
            cubes.by_ref().take(random.random_range(0..60)).unzip();
        remaining_cube_count -= chunk.len();
        let mut request = StreamTowersRequest {
            case_sizes: sizes.into_iter().flatten().collect(),
            ..Default::default()
        };
        match random.random_range(0..4) {
            0 => request.cubes = to_named_cubes(&chunk),
            width => request.packed_cubes = pack_cubes(&chunk, 1 << (width - 1)),
        }
        requests.push(request);
    }
    requests
}

#[tokio::test]
async fn returns_same_towers_for_any_split_into_messages() {
    let server = Server::start(&[]);
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let mut cases = vec![Vec::new(); 100];
    for case in &mut cases {
        let (size, colors) = (random.random_range(1..90), random.random_range(1..256));
        case.resize_with(size, || std::array::from_fn(|_| random.random_range(0..colors)));
    }
    let expected: Vec<_> =
        cases.iter().map(|case| tallest_tower(case).expect("few cubes")).collect();
    for _ in 0..20 {
        let (responses, status) =
            call_stream_towers(&server, split_into_requests(&cases, &mut random)).await;
        status.expect("a clean end");
        assert_eq!(collect_towers(responses), expected);
    }
}

#[tokio::test]
async fn streams_case_and_tower_above_4_mib() {
    let server = Server::start(&[]);
    let requests =
        [create_uniform_request(&[2, 1_200_000], 600_002), create_uniform_request(&[3], 600_003)];
    assert!(requests.iter().map(Message::encoded_len).sum::<usize>() > 4 << 20);
    let (responses, status) = call_stream_towers(&server, requests).await;
    status.expect("a clean end");
    assert!(responses.iter().map(Message::encoded_len).sum::<usize>() > 4 << 20);
    let expected =
        [2, 1_200_000, 3].map(|size| tallest_tower(&vec![[1; 6]; size]).expect("few cubes"));
    assert!(collect_towers(responses) == expected);
}

#[tokio::test]
async fn sends_one_response_for_request_of_whole_cases() {
    let server = Server::start(&[]);
    let mut call = TowersCall::open(&server).await;
    for sizes in [vec![], vec![50_000], vec![1; 50_000], vec![2, 3]] {
        call.send(create_uniform_request(&sizes, sizes.iter().sum::<u32>() as usize));
        let response = call.next().await.expect("no error").expect("a response");
        assert_eq!(response.cube_numbers.len() as u32, sizes.iter().sum::<u32>());
        assert_eq!(response.heights, sizes);
    }
    assert!(matches!(call.finish().await, (rest, Ok(())) if rest.is_empty()));
}

#[tokio::test]
async fn names_case_of_malformed_request_after_earlier_responses() {
    let server = Server::start(&[]);
    let with_packed = |bytes_per_color, len| StreamTowersRequest {
        packed_cubes: Some(PackedCubes { bytes_per_color, colors: vec![0; len].into() }),
        ..create_uniform_request(&[1], 0)
    };
    let with_named =
        |cubes| StreamTowersRequest { case_sizes: vec![1, 1], cubes, packed_cubes: None };
    for (request, message) in [
        (create_uniform_request(&[1, 0], 1), "case 3 of the stream: case_sizes[1] is 0"),
        (
            create_uniform_request(&[1, 1], 3),
            "case 4 of the stream: case_sizes accounts for 2 cubes, but the message holds 3",
        ),
        (create_uniform_request(&[], 1), "case 2 of the stream: case_sizes accounts for 0 cubes"),
        (
            create_uniform_request(&[5], 4),
            "case 2 of the stream: case_sizes declared 5 cubes, but the stream ended after 4",
        ),
        (with_packed(3, 18), "case 2 of the stream: packed_cubes.bytes_per_color is 3"),
        (with_packed(0, 6), "case 2 of the stream: packed_cubes.bytes_per_color is 0"),
        (with_packed(2, 18), "case 2 of the stream: packed_cubes.colors has 18 bytes"),
        (
            StreamTowersRequest {
                cubes: to_named_cubes(&[[1; 6]]),
                ..create_uniform_request(&[2], 1)
            },
            "case 2 of the stream: packed_cubes is set, and so is cubes",
        ),
        (
            with_named(vec![[1; 6].into(), v1::Cube::default()]),
            "case 3 of the stream: cubes[1].front is not set",
        ),
    ] {
        let (responses, status) =
            call_stream_towers(&server, [create_uniform_request(&[2], 2), request]).await;
        assert_eq!(collect_towers(responses).len(), 1, "{message}");
        let status = status.expect_err(message);
        assert_eq!(status.code(), Code::InvalidArgument);
        assert!(status.message().starts_with(message), "{status:?}");
    }
}

#[tokio::test]
async fn sends_one_response_for_each_corner_request() {
    let server = Server::start(&[]);
    let cubes = [[9, 1, 2, 9, 3, 9], [1, 1, 1, 2, 3, 4]];
    let mut requests = vec![
        StreamCornersRequest::default(),
        StreamCornersRequest { cubes: to_named_cubes(&cubes), packed_cubes: None },
    ];
    requests.extend([1, 2, 4].map(|width| StreamCornersRequest {
        cubes: Vec::new(),
        packed_cubes: pack_cubes(&cubes, width),
    }));
    requests.push(StreamCornersRequest { cubes: vec![v1::Cube::default()], packed_cubes: None });

    let call = connect_client(&server)
        .await
        .stream_corners(tokio_stream::iter(requests))
        .await
        .expect("headers");
    let responses = call.into_inner().map(|result| match result {
        Ok(response) => Ok(response.corners().collect()),
        Err(status) => Err(status.message().to_owned()),
    });
    let mut expected = vec![Ok(vec![Corner::FrontRightBottom, Corner::None]); 6];
    expected[0] = Ok(Vec::new());
    expected[5] = Err("case 9 of the stream: cubes[0].front is not set".to_owned());
    assert_eq!(responses.collect::<Vec<_>>().await, expected);
}

#[tokio::test]
async fn error_case_number_counts_from_stream_start() {
    let server = Server::start(&["--max-cubes", "60000"]);
    // 4,999 small cases, one whose tower takes two responses, and two of the five cubes of case 5,001.
    let start =
        [create_uniform_request(&[1; 4999], 4999), create_uniform_request(&[60_000, 5], 60_002)];
    let with_incomplete_cube = |valid_count| StreamTowersRequest {
        case_sizes: vec![2, 2],
        cubes: [to_named_cubes(&vec![[1; 6]; valid_count]), vec![v1::Cube::default()]].concat(),
        packed_cubes: None,
    };
    for (request, message) in [
        (with_incomplete_cube(2), "case 5001 of the stream: cubes[2].front is not set"),
        (with_incomplete_cube(3), "case 5002 of the stream: cubes[3].front is not set"),
        (with_incomplete_cube(5), "case 5003 of the stream: cubes[5].front is not set"),
        (create_uniform_request(&[0], 3), "case 5002 of the stream: case_sizes[0] is 0"),
        (
            create_uniform_request(&[1, 60_001], 4),
            "case 5003 of the stream: a case of 60001 cubes exceeds",
        ),
    ] {
        let (_, status) = call_stream_towers(&server, start.iter().cloned().chain([request])).await;
        let status = status.expect_err(message);
        assert!(status.message().starts_with(message), "{status:?}");
    }
}
