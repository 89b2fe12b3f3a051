//! The unary RPCs.

use cubes_proto::v1::{
    self, BatchBuildTowersRequest, BuildTowerRequest, CheckTowerRequest, Corner, Face,
    FindCornerRequest, Layer, Verdict,
};
use prost::Message;
use tonic::codec::CompressionEncoding;
use tonic::{Code, Status};

use crate::client::*;
use crate::process::Server;

const CUBE_COUNT: [[u32; 6]; 2] = [[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]];

fn to_layers(layers: &[(u32, Face)]) -> Vec<Layer> {
    layers.iter().map(|&(cube_number, face)| Layer { cube_number, top_face: face.into() }).collect()
}

#[tokio::test]
async fn builds_tower_from_plain_or_compressed_request() -> Result<(), Status> {
    let server = Server::start(&[]);
    let plain = connect_client(&server).await;
    let compressing = |encoding| plain.clone().send_compressed(encoding);
    for mut client in [
        plain.clone(),
        compressing(CompressionEncoding::Gzip),
        compressing(CompressionEncoding::Deflate),
    ] {
        let tower =
            client.build_tower(BuildTowerRequest { cubes: to_named_cubes(&CUBE_COUNT) }).await?;
        assert_eq!(tower.into_inner().layers, to_layers(&[(1, Face::Back), (2, Face::Front)]));
    }
    Ok(())
}

#[tokio::test]
async fn matches_solver_for_large_unary_case() -> Result<(), Status> {
    let server = Server::start(&[]);
    let cubes: Vec<_> = (0..70_000)
        .map(|cube| std::array::from_fn(|face| (cube * 31 + face as u32 * cube / 7) % 90))
        .collect();
    let tower = connect_client(&server)
        .await
        .build_tower(BuildTowerRequest { cubes: to_named_cubes(&cubes) })
        .await?;
    let expected = cubes_solver::tallest_tower(&cubes).expect("few cubes");
    assert!(tower.into_inner().layers.into_iter().eq(expected.into_iter().map(Layer::from)));
    Ok(())
}

#[tokio::test]
async fn returns_verdict_for_wrong_tower() -> Result<(), Status> {
    let server = Server::start(&[]);
    let mut client = connect_client(&server).await;
    for (proposed, verdict, reason) in [
        (&[(1, Face::Back), (2, Face::Front)][..], Verdict::Tallest, ""),
        (&[(2, Face::Top)], Verdict::TooShort, "legal, but height 1 where 2 is possible"),
        (&[], Verdict::TooShort, "legal, but height 0 where 2 is possible"),
        (
            &[(1, Face::Top), (2, Face::Front)],
            Verdict::Illegal,
            "with its front face up, cube 2 shows color 1, but cube 1 above it has color 6 underneath",
        ),
        (&[(0, Face::Top)], Verdict::Illegal, "there is no cube 0: the cubes are numbered 1 to 2"),
    ] {
        let request =
            CheckTowerRequest { cubes: to_named_cubes(&CUBE_COUNT), layers: to_layers(proposed) };
        let response = client.check_tower(request).await?.into_inner();
        assert_eq!(
            (response.verdict(), response.tallest_height, response.reason.as_str()),
            (verdict, 2, reason)
        );
    }
    Ok(())
}

#[tokio::test]
async fn finds_first_corner_including_color_zero() -> Result<(), Status> {
    let server = Server::start(&[]);
    let mut client = connect_client(&server).await;
    for (cube, corner) in [
        ([0; 6], Corner::FrontLeftTop),
        ([1, 0, 2, 0, 0, 0], Corner::BackRightTop),
        ([1, 1, 1, 2, 3, 4], Corner::None),
    ] {
        let response =
            client.find_corner(FindCornerRequest { cube: Some(cube.into()) }).await?.into_inner();
        assert_eq!((response.found, response.corner()), (corner != Corner::None, corner));
    }
    Ok(())
}

#[tokio::test]
async fn names_field_of_malformed_request() {
    let server = Server::start(&[]);
    let mut client = connect_client(&server).await;
    let no_left = v1::Cube { left: None, ..[1; 6].into() };
    let cubes_with_unset_face = [to_named_cubes(&[[1; 6]; 3]), vec![no_left; 2]].concat();
    let create_check_request = |top_face| CheckTowerRequest {
        cubes: to_named_cubes(&CUBE_COUNT),
        layers: vec![Layer { cube_number: 1, top_face }],
    };
    for (result, message) in [
        (
            client.build_tower(BuildTowerRequest { cubes: cubes_with_unset_face }).await.err(),
            "cubes[3].left is not set",
        ),
        (client.build_tower(BuildTowerRequest::default()).await.err(), "cubes is empty"),
        (client.check_tower(CheckTowerRequest::default()).await.err(), "cubes is empty"),
        (client.check_tower(create_check_request(0)).await.err(), "layers[0].top_face is not set"),
        (client.check_tower(create_check_request(9)).await.err(), "layers[0].top_face is 9"),
        (client.find_corner(FindCornerRequest::default()).await.err(), "cube is not set"),
        (
            client.find_corner(FindCornerRequest { cube: Some(no_left) }).await.err(),
            "cube.left is not set",
        ),
    ] {
        let status = result.expect(message);
        assert_eq!(status.code(), Code::InvalidArgument);
        assert!(status.message().starts_with(message), "{status:?}");
    }
}

fn to_batch(cases: &[&[cubes_solver::Cube]]) -> BatchBuildTowersRequest {
    let requests = cases.iter().map(|case| BuildTowerRequest { cubes: to_named_cubes(case) });
    BatchBuildTowersRequest { requests: requests.collect() }
}

#[tokio::test]
async fn batch_returns_tower_of_each_request_in_order() -> Result<(), Status> {
    let server = Server::start(&[]);
    let mut client = connect_client(&server).await;
    let narrow = generate_random_cubes(60_000, 10);
    let wide = generate_random_cubes(80_000, u32::MAX);
    let small_cases: Vec<_> = narrow.chunks(7).collect();
    let one_cube_cases: Vec<_> = wide.chunks(1).collect();
    let mixed_cases = [&CUBE_COUNT, &narrow[..], &wide[..500], &narrow[..55_000], &CUBE_COUNT];
    for cases in [&[][..], &[&CUBE_COUNT[..]], &small_cases, &one_cube_cases, &mixed_cases] {
        let response = client.batch_build_towers(to_batch(cases)).await?.into_inner();
        let expected = cases.iter().map(|case| {
            let tower = cubes_solver::tallest_tower(case).expect("few cubes");
            tower.into_iter().map(Layer::from).collect::<Vec<_>>()
        });
        assert!(response.responses.into_iter().map(|tower| tower.layers).eq(expected));
    }
    Ok(())
}

#[tokio::test]
async fn batch_of_80000_cubes_fits_with_longest_encoding() -> Result<(), Status> {
    let server = Server::start(&["--max-memory", "32MiB"]);
    let cubes = vec![[u32::MAX; 6]; 80_000];
    for case_size in [1, 80_000] {
        let batch = to_batch(&cubes.chunks(case_size).collect::<Vec<_>>());
        assert!(batch.encoded_len() > 3_000_000);
        let response = connect_client(&server).await.batch_build_towers(batch).await?.into_inner();
        let layer_count: usize = response.responses.iter().map(|tower| tower.layers.len()).sum();
        assert_eq!(layer_count, 80_000);
    }
    Ok(())
}

#[tokio::test]
async fn batch_error_names_invalid_request() {
    let server = Server::start(&["--max-cubes", "4"]);
    let mut client = connect_client(&server).await;
    let no_left = v1::Cube { left: None, ..[1; 6].into() };
    for (cubes, code, message) in [
        (
            [to_named_cubes(&[[1; 6]; 3]), vec![no_left]].concat(),
            Code::InvalidArgument,
            "requests[17].cubes[3].left is not set",
        ),
        (Vec::new(), Code::InvalidArgument, "requests[17].cubes is empty"),
        (
            to_named_cubes(&[[1; 6]; 5]),
            Code::ResourceExhausted,
            "requests[17]: a case of 5 cubes exceeds",
        ),
    ] {
        let mut batch = to_batch(&[&CUBE_COUNT[..]; 20]);
        batch.requests[17].cubes = cubes;
        let status = client.batch_build_towers(batch).await.expect_err(message);
        assert_eq!(status.code(), code);
        assert!(status.message().starts_with(message), "{status:?}");
    }
}
