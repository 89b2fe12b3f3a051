//! The corner, on every coloring with six colors.

use cubes_solver::{Corner, Cube, find_corner, find_corners};

/// The first three pairwise adjacent faces of one color, straight from the statement.
fn find_adjacent_triple(cube: &Cube) -> Option<[usize; 3]> {
    let are_adjacent_and_equal = |a: usize, b: usize| a / 2 != b / 2 && cube[a] == cube[b];
    (0..216).map(|n| [n / 36, n / 6 % 6, n % 6]).find(|&[a, b, c]| {
        are_adjacent_and_equal(a, b) && are_adjacent_and_equal(b, c) && are_adjacent_and_equal(a, c)
    })
}

#[test]
fn matches_problem_statement_for_all_colorings() {
    let mut corner_count = 0;
    for coloring in 0..46_656 {
        let cube: Cube = std::array::from_fn(|face| coloring / 6u32.pow(face as u32) % 6);
        let faces = find_corner(&cube).map(|corner| corner.faces().map(|face| face as usize));
        assert_eq!(faces, find_adjacent_triple(&cube), "{cube:?}");
        corner_count += usize::from(faces.is_some());
    }
    assert_eq!(corner_count, 7_866);
}

#[test]
fn finds_same_corners_for_byte_colors() {
    let cubes: Vec<Cube> =
        (0..4096).map(|n| std::array::from_fn(|face| n >> (2 * face) & 3)).collect();
    let bytes: Vec<_> = cubes.iter().map(|cube| cube.map(|color| 85 * color as u8)).collect();
    for len in (0..6).chain([cubes.len()]) {
        assert!(find_corners(&bytes[..len]).into_iter().eq(cubes[..len].iter().map(find_corner)));
    }
}

#[test]
fn finds_no_corner_through_opposite_faces() {
    assert_eq!(find_corner(&[1, 1, 1, 2, 3, 4]), None);
}

#[test]
fn corner_names_match_their_faces() {
    for corner in Corner::ALL {
        let name = corner.faces().map(|face| format!("{face:?}")).concat();
        assert_eq!(format!("{corner:?}"), name);
    }
}
