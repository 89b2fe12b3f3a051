//! The tower and its check, against brute force.

use std::collections::HashMap;

use cubes_solver::{Batch, BatchError, BatchSolver, Cube, CubeVec, Face, IllegalLayer, Layer};
use cubes_solver::{
    TowerBuilder, TowerCheck, Towers, check_tower, list_simd_levels, tallest_tower,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

fn create_seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(10051),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn arbitrary_cubes(colors: u32, max_cube_count: usize) -> impl Strategy<Value = Vec<Cube>> {
    (1..=colors)
        .prop_flat_map(move |colors| vec(prop::array::uniform6(0..colors), 1..=max_cube_count))
}

fn list_layers(numbers: impl Iterator<Item = u32>) -> impl Iterator<Item = Layer> {
    numbers.flat_map(|number| Face::ALL.map(|face| Layer::new(number, face)))
}

/// Every tallest tower, top first, found by trying all legal towers.
fn find_tallest_by_brute_force(cubes: &[Cube]) -> Vec<Vec<Layer>> {
    let get_color =
        |layer: &Layer, flip| cubes[layer.cube_number as usize - 1][layer.top_face as usize ^ flip];
    let mut towers = vec![Vec::<Layer>::new()];
    loop {
        let mut taller = Vec::new();
        for tower in &towers {
            for next in list_layers(1..=cubes.len() as u32) {
                let fits = |last: &Layer| {
                    last.cube_number < next.cube_number && get_color(last, 1) == get_color(&next, 0)
                };
                if tower.last().is_none_or(fits) {
                    taller.push([tower.as_slice(), &[next]].concat());
                }
            }
        }
        if taller.is_empty() {
            return towers;
        }
        towers = taller;
    }
}

/// The linear method with every link kept.
fn solve_without_pruning(cubes: &[Cube]) -> Vec<Layer> {
    let mut best: HashMap<u32, (usize, usize)> = HashMap::new();
    let (mut links, mut tallest) = (Vec::new(), (0, 0));
    for cube in cubes {
        let above = cube.map(|color| best.get(&color).copied().unwrap_or_default());
        for (face, (height, link)) in above.into_iter().enumerate() {
            for entry in [best.entry(cube[face ^ 1]).or_default(), &mut tallest] {
                if height + 1 > entry.0 {
                    *entry = (height + 1, links.len());
                }
            }
            links.push(link);
        }
    }
    let upward = std::iter::successors(Some(tallest.1), |&placement| Some(links[placement]));
    let mut layers: Vec<_> =
        upward.take(tallest.0).map(|placement| Layer::from_placement(placement as u32)).collect();
    layers.reverse();
    layers
}

/// The tallest tower, after checking that every SIMD level finds the same one.
fn solve(cubes: &[Cube]) -> Vec<Layer> {
    let tower = tallest_tower(cubes).expect("few cubes");
    for level in list_simd_levels() {
        let mut builder = TowerBuilder::with_level(level);
        builder.extend(cubes).expect("few cubes");
        assert!(builder.finish().eq(tower.iter().copied().rev()), "{level:?}");
    }
    tower
}

/// Runs of cubes that each use their own range of colors, so that colors vanish and return.
fn arbitrary_color_runs() -> impl Strategy<Value = Vec<Cube>> {
    let colors = prop::sample::select(vec![1, 2, 6, 100, 3000, 30_000]);
    let first_color = prop::sample::select(vec![0, 0, 4, 100, 4_000_000_000]);
    let length = prop_oneof![1..10usize, 4090..4100usize, 1..10_000usize];
    let runs = vec((length, first_color, colors, any::<bool>()), 1..6);
    (runs, any::<[u8; 32]>()).prop_map(|(runs, seed)| {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &seed);
        let mut cubes = Vec::new();
        for (length, first, colors, is_repeated) in runs {
            cubes.resize_with(cubes.len() + length, || match is_repeated {
                // Six separate towers, which leave nothing to prune.
                true => std::array::from_fn(|face| first + face as u32),
                false => std::array::from_fn(|_| first + random.random_range(0..colors)),
            });
        }
        cubes
    })
}

proptest! {
    #![proptest_config(create_seeded_config(40))]

    #[test]
    fn pruning_preserves_towers_for_any_chunk_size(cases in vec(arbitrary_color_runs(), 1..4), chunk_size in 1..20_000usize) {
        let expected: Vec<_> = cases.iter().map(|cubes| solve_without_pruning(cubes)).collect();
        for level in list_simd_levels() {
            let mut solver = BatchSolver::with_level(level);
            let mut case_sizes = cases.iter().map(|cubes| cubes.len() as u32).collect();
            let mut towers = Towers::default();
            for chunk in cases.concat().chunks(chunk_size) {
                let mut cubes = CubeVec::default();
                cubes.extend(chunk);
                solver.solve(&Batch { case_sizes: std::mem::take(&mut case_sizes), cubes }, &mut towers)?;
            }
            prop_assert!(towers.layers().eq(expected.iter().cloned()), "{level:?}");
        }
    }

    #[test]
    fn memory_with_bounds_heap_of_builder(
        cubes in arbitrary_color_runs(), chunk_size in 1..20_000usize, case in prop_oneof![1..50usize, 1..50_000usize],
    ) {
        let mut builder = TowerBuilder::new();
        for chunk in cubes.chunks(chunk_size) {
            let (before, bound) = (builder.memory() as i64, builder.memory_with(chunk) as i64);
            let heap = allocation_counter::measure(|| {
                for cubes in chunk.chunks(case) {
                    builder.extend(cubes).expect("few cubes");
                    if builder.cube_count() >= case {
                        builder.finish();
                    }
                }
            });
            prop_assert!(before + heap.bytes_max as i64 <= bound, "{before} + {heap:?} > {bound}");
            // `memory` rounds the size of the hash map up by a few percent.
            let reported = builder.memory() as i64;
            prop_assert!((reported - before - heap.bytes_current).abs() <= reported.max(before) / 8);
        }
    }

    #[test]
    fn keeps_towers_and_memory_bound_with_any_table_limit(
        cubes in arbitrary_color_runs(), chunk_size in 1..20_000usize, case in prop_oneof![1..600usize, 1..50_000usize],
        table_bytes in prop::sample::select(vec![0, 100_000, usize::MAX]),
    ) {
        let (mut solver, mut towers) = (BatchSolver::default(), Towers::default());
        towers.heights.reserve(cubes.len());
        towers.placements.reserve(cubes.len() + 1024);
        solver.limit_direct_table(table_bytes);
        solver.announce(&cubes.chunks(case).map(|case| case.len() as u32).collect::<Vec<_>>());
        for chunk in cubes.chunks(chunk_size) {
            let (before, bound) = (solver.memory() as u64, solver.memory_with(chunk) as u64);
            let heap = allocation_counter::measure(|| solver.feed(chunk, &mut towers).expect("few cubes"));
            prop_assert!(before + heap.bytes_max <= bound, "{before} + {heap:?} > {bound}");
        }
        prop_assert!(towers.layers().eq(cubes.chunks(case).map(solve)));
    }

    #[test]
    fn keeps_towers_and_memory_bound_for_paired_cases(
        cases in vec(prop_oneof![arbitrary_cubes(8, 10), arbitrary_cubes(256, 5000)], 2..8), chunk_size in 1..20_000usize,
    ) {
        let expected: Vec<_> = cases.iter().map(|cubes| solve_without_pruning(cubes)).collect();
        let sizes: Vec<_> = cases.iter().map(|cubes| cubes.len() as u32).collect();
        let bytes: Vec<_> = cases.concat().iter().map(|cube| cube.map(|color| color as u8)).collect();
        for level in list_simd_levels() {
            let (mut solver, mut towers) = (BatchSolver::with_level(level), Towers::default());
            // The towers are the caller's memory, so they must not grow during the measurement.
            towers.heights.reserve(sizes.len());
            towers.placements.reserve(bytes.len());
            solver.announce(&sizes);
            for chunk in bytes.chunks(chunk_size) {
                let (before, bound) = (solver.memory() as u64, solver.memory_with(chunk) as u64);
                let heap = allocation_counter::measure(|| solver.feed(chunk, &mut towers).expect("few cubes"));
                prop_assert!(before + heap.bytes_max <= bound, "{before} + {heap:?} > {bound}");
                prop_assert_eq!(solver.memory() as i64, before as i64 + heap.bytes_current);
            }
            prop_assert!(towers.layers().eq(expected.iter().cloned()), "{level:?}");
        }
    }
}

#[test]
fn prunes_links_when_colors_are_few() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let cubes: Vec<Cube> =
        (0..500_000).map(|_| std::array::from_fn(|_| random.random_range(0..100))).collect();
    let mut builder = TowerBuilder::new();
    builder.extend(&cubes).expect("few cubes");
    assert!(builder.memory() < 2 * cubes.len(), "{}", builder.memory());
}

#[test]
fn hashes_high_colors_when_table_is_limited() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let cubes: Vec<Cube> =
        (0..50_000).map(|_| std::array::from_fn(|_| random.random_range(0..4_000_000))).collect();
    let mut solver = BatchSolver::default();
    solver.limit_direct_table(1 << 20);
    solver.shrink_to_fit();
    solver.announce(&[500; 100]);
    assert!(solver.memory_with(&cubes) < 1 << 20, "{}", solver.memory_with(&cubes));
    solver.feed(&cubes, &mut Towers::default()).expect("few cubes");
    assert!(solver.memory() < 1 << 20, "{}", solver.memory());
}

/// The second case has an outlier color every 45,000 cubes, which no direct table can cover.
#[test]
fn memory_of_case_does_not_depend_on_chunk_size() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    let mut cubes: Vec<Cube> =
        (0..200_000).map(|_| std::array::from_fn(|_| random.random_range(0..4_000_000))).collect();
    for has_outliers in [false, true] {
        if has_outliers {
            for cube in cubes.iter_mut().step_by(45_000) {
                cube[0] = u32::MAX;
            }
        }
        let expected = solve_without_pruning(&cubes);
        let memory_by_chunk_size = [200_000, 50_000, 40_000, 1000, 7].map(|chunk_size| {
            let mut solver = BatchSolver::default();
            let mut towers = Towers::default();
            solver.announce(&[cubes.len() as u32]);
            for chunk in cubes.chunks(chunk_size) {
                solver.feed(chunk, &mut towers).expect("few cubes");
            }
            assert!(towers.layers().eq([expected.clone()]), "{chunk_size}");
            solver.memory()
        });
        let reference = memory_by_chunk_size[0];
        let is_similar = |bytes: &usize| bytes.abs_diff(reference) < reference / 50;
        assert!(memory_by_chunk_size.iter().all(is_similar), "{memory_by_chunk_size:?}");
    }
}

#[test]
fn reports_memory_of_hash_map_after_its_colors_become_direct() {
    let mut cubes: Vec<Cube> =
        (0..51_200).map(|cube| std::array::from_fn(|face| 6 * cube + face as u32)).collect();
    // Each outlier makes the colors around it hashed, until the last cubes have none.
    for cube in cubes[..50_000].iter_mut().step_by(1024) {
        cube[0] = u32::MAX;
    }
    let mut builder = TowerBuilder::new();
    let heap = allocation_counter::measure(|| builder.extend(&cubes).expect("few cubes"));
    let reported = builder.memory() as i64;
    assert!((reported - heap.bytes_current).abs() < reported / 20, "{reported}, {heap:?}");
    assert_eq!(builder.finish().top_down(), solve_without_pruning(&cubes));
}

#[test]
fn rejects_batch_with_more_cubes_than_case_sizes() {
    let batch = Batch { case_sizes: vec![1], cubes: CubeVec::U8(vec![[1; 6]; 2]) };
    let result = BatchSolver::default().solve(&batch, &mut Towers::default());
    assert_eq!(result, Err(BatchError::ExtraCubes));
}

proptest! {
    #![proptest_config(create_seeded_config(4000))]

    #[test]
    fn matches_brute_force_including_tie_break(cubes in arbitrary_cubes(8, 5)) {
        let first = find_tallest_by_brute_force(&cubes).into_iter().min_by(|a, b| a.iter().rev().cmp(b.iter().rev()));
        prop_assert_eq!(Some(solve_without_pruning(&cubes)), first.clone());
        prop_assert_eq!(Some(solve(&cubes)), first);
    }
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn check_accepts_exactly_the_tallest_towers(cubes in arbitrary_cubes(7, 3)) {
        let tallest = find_tallest_by_brute_force(&cubes);
        let mut sequences = vec![Vec::new()];
        for _ in 0..=cubes.len() {
            for layers in &sequences {
                prop_assert_eq!(check_tower(&cubes, layers).is_ok(), tallest.contains(layers));
            }
            sequences = sequences
                .iter()
                .filter(|layers| layers.len() < cubes.len())
                .flat_map(|layers| list_layers(0..=cubes.len() as u32 + 1).map(|next| [layers.as_slice(), &[next]].concat()))
                .collect();
        }
        for extra in list_layers(0..=cubes.len() as u32 + 1) {
            prop_assert!(check_tower(&cubes, &[tallest[0].as_slice(), &[extra]].concat()).is_err());
        }
    }

    /// Strides put colors in the first table, a grown table, the hash map, and all three at once.
    #[test]
    fn gives_same_tower_after_chunking_reuse_and_renumbering(
        cases in vec((arbitrary_cubes(40, 120), prop::sample::select(vec![1, 9, 300, 1 << 16, 107_000_000]), 1..50usize), 1..8),
    ) {
        let mut builder = TowerBuilder::new();
        for (cubes, stride, chunk_size) in cases {
            let spread: Vec<Cube> = cubes.iter().map(|cube| cube.map(|color| color * stride)).collect();
            for chunk in spread.chunks(chunk_size) {
                builder.extend(chunk)?;
            }
            prop_assert!(builder.finish().eq(solve(&cubes).into_iter().rev()));
        }
    }
}

#[test]
fn solves_cases_that_public_solutions_get_wrong() {
    let solve_cube_numbers = |colors: &[u32]| -> Vec<u32> {
        let cubes: Vec<Cube> = colors.iter().map(|&color| [color; 6]).collect();
        solve(&cubes).iter().map(|layer| layer.cube_number).collect()
    };
    assert_eq!(solve_cube_numbers(&[1, 2]), [1], "nothing stacks, so one line");
    assert_eq!(solve_cube_numbers(&[1, 2, 2]), [2, 3], "any cube may start a tower");
    assert_eq!(solve_cube_numbers(&[1, 1, 2]), [1, 2], "any cube may be the base");
    assert_eq!(solve_cube_numbers(&[1]), [1], "a cube is used once");
    assert_eq!(solve_cube_numbers(&[1, 2, 1]), [1, 3], "backtracking matches colors");
    assert_eq!(solve_cube_numbers(&[100, 100]), [1, 2], "color 100 counts");
    assert_eq!(solve_cube_numbers(&[u32::MAX, 0, u32::MAX]), [1, 3], "so does the highest color");
    assert_eq!(
        solve(&[[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]]),
        [Layer::new(1, Face::Back), Layer::new(2, Face::Front)],
        "the top face is named"
    );
}

#[test]
fn returns_empty_tower_for_no_cubes() {
    assert_eq!(solve(&[]), []);
}

#[test]
fn follows_links_across_many_blocks() {
    let cubes: Vec<Cube> = (0..300_000).map(|i| [if i % 3 == 0 { 0 } else { i }; 6]).collect();
    let expected = (1..=300_000).step_by(3).map(|number| Layer::new(number, Face::Front));
    assert!(solve(&cubes).into_iter().eq(expected));
}

#[test]
fn check_names_violated_rule() {
    let cubes = [[1; 6], [1; 6], [2; 6]];
    let mut check = TowerCheck::new(&cubes);
    let mut push = |number| check.push(Layer::new(number, Face::Top));
    assert_eq!(push(2), Ok(()));
    assert_eq!(push(4), Err(IllegalLayer::NoSuchCube { cube: 4, count: 3 }));
    assert_eq!(push(2), Err(IllegalLayer::UsedTwice { cube: 2 }));
    assert_eq!(push(1), Err(IllegalLayer::TooLight { cube: 1, above: 2 }));
    assert_eq!(push(3), Err(IllegalLayer::ColorsDiffer { cube: 3, top: 2, above: 2, bottom: 1 }));
}
