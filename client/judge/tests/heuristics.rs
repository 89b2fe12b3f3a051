//! The built-in suite catches the heuristics that a solution might take to meet a time limit.

use std::collections::{HashMap, HashSet};

use cubes_judge::generate::{Cases, DEFAULT_SEED, Generator, Shape, Sizes};
use cubes_solver::{Cube, find_corner, tallest_tower};
use cubes_text::problem::{Problem, get_color_word};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn generate_suite(problem: Problem) -> Vec<Cases> {
    let test =
        |shape| Generator::new(problem, shape, Sizes::default_for(problem, shape), DEFAULT_SEED);
    Shape::all(problem).map(|shape| test(shape).into_cases()).collect()
}

/// A tower that a new cube might go under.
#[derive(Clone, Copy)]
struct Transition {
    /// The new cube, and the tower's base, counted from 0.
    cube: usize,
    base: usize,
    height: usize,
    /// How many later towers fit the new cube too.
    later_match_count: usize,
    /// The tallest tower so far.
    best: usize,
    /// The cube at which that last grew.
    last_improvement_index: usize,
}

/// The usual quadratic method, with only the choices that `is_tried`.
fn compute_height_with_pruning(cubes: &[Cube], is_tried: impl Fn(Transition) -> bool) -> usize {
    let mut towers: HashMap<u32, Vec<(usize, usize)>> = HashMap::new();
    let (mut best, mut last_improvement_index) = (0, 0);
    for (cube, colors) in cubes.iter().enumerate() {
        let heights = colors.map(|top| {
            let fitting = towers.get(&top).into_iter().flatten().rev().enumerate();
            let choices = fitting.map(|(later_match_count, &(base, height))| Transition {
                cube,
                base,
                height,
                later_match_count,
                best,
                last_improvement_index,
            });
            choices
                .filter(|&choice| is_tried(choice))
                .map(|choice| choice.height)
                .max()
                .unwrap_or(0)
                + 1
        });
        for (face, height) in heights.into_iter().enumerate() {
            towers.entry(colors[face ^ 1]).or_default().push((cube, height));
            if height > best {
                (best, last_improvement_index) = (height, cube);
            }
        }
    }
    best
}

fn compute_height(cubes: &[Cube]) -> usize {
    tallest_tower(cubes).expect("few cubes").len()
}

/// The height from only the cubes that `is_kept`.
fn compute_subset_height(cubes: &[Cube], mut is_kept: impl FnMut(usize, &Cube) -> bool) -> usize {
    let kept = cubes.iter().enumerate().filter(|&(index, cube)| is_kept(index, cube));
    compute_height(&kept.map(|(_, &cube)| cube).collect::<Vec<_>>())
}

/// The tallest tower whose base is among the last `count` cubes.
fn compute_height_with_late_base(cubes: &[Cube], count: usize) -> usize {
    let (mut by_color, mut best) = ([0; 101], 0);
    for (index, cube) in cubes.iter().enumerate() {
        for (face, height) in cube.map(|top| by_color[top as usize] + 1).into_iter().enumerate() {
            let bottom_color_height = &mut by_color[cube[face ^ 1] as usize];
            *bottom_color_height = height.max(*bottom_color_height);
            best = best.max(if index + count >= cubes.len() { height } else { 0 });
        }
    }
    best
}

fn reverse_cubes(cubes: &[Cube]) -> Vec<Cube> {
    cubes.iter().rev().copied().collect()
}

#[test]
fn suite_rejects_each_tower_heuristic_in_both_directions() {
    type Heuristic = fn(&[Cube]) -> usize;
    let heuristics: [(&str, Heuristic); 16] = [
        ("looks back 63 cubes", |cubes| {
            compute_height_with_pruning(cubes, |c| c.cube - c.base <= 63)
        }),
        ("looks back 480 cubes", |cubes| {
            compute_height_with_pruning(cubes, |c| c.cube - c.base <= 480)
        }),
        ("requires the base in the last 200", |cubes| compute_height_with_late_base(cubes, 200)),
        ("requires the base in the last 480", |cubes| compute_height_with_late_base(cubes, 480)),
        ("tries the nearest 200 that fit", |cubes| {
            compute_height_with_pruning(cubes, |c| c.later_match_count < 200)
        }),
        ("drops towers 200 below the best", |cubes| {
            compute_height_with_pruning(cubes, |c| c.height + 200 > c.best)
        }),
        ("drops towers under a tenth of the best", |cubes| {
            compute_height_with_pruning(cubes, |c| c.best < 20 || 10 * c.height > c.best)
        }),
        ("stops after 200 cubes with no gain", |cubes| {
            compute_height_with_pruning(cubes, |c| c.cube - c.last_improvement_index < 200)
        }),
        ("tries every other distant cube", |cubes| {
            compute_height_with_pruning(cubes, |c| c.cube - c.base < 300 || c.base % 2 == 0)
        }),
        ("joins only neighboring blocks of 128", |cubes| {
            compute_height_with_pruning(cubes, |c| c.cube / 128 - c.base / 128 <= 1)
        }),
        ("stops at a height of 400", |cubes| {
            compute_height_with_pruning(cubes, |c| c.height < 400)
        }),
        ("reads only 490 cubes", |cubes| compute_subset_height(cubes, |index, _| index < 490)),
        ("skips the middle cubes", |cubes| {
            compute_subset_height(cubes, |index, _| index / 10 != 25)
        }),
        ("skips repeated cubes", |cubes| {
            let mut seen = HashSet::new();
            compute_subset_height(cubes, |_, &cube| seen.insert(cube))
        }),
        ("skips cubes of one color in large cases", |cubes| {
            compute_subset_height(cubes, |_, cube| cubes.len() < 100 || *cube != [cube[0]; 6])
        }),
        ("is greedy in large cases", |cubes| {
            compute_height_with_pruning(cubes, |c| cubes.len() < 490 || c.height == c.best)
        }),
    ];
    // The planted shapes are last, and catch most heuristics soonest.
    let cases: Vec<_> = generate_suite(Problem::Tower).into_iter().flatten().rev().collect();
    for cubes in cases.iter().step_by(7) {
        assert_eq!(
            compute_height_with_pruning(cubes, |_| true),
            compute_height(cubes),
            "no heuristic"
        );
        assert_eq!(
            compute_height_with_late_base(&reverse_cubes(cubes), 500),
            compute_height(cubes),
            "no heuristic"
        );
    }
    // A solution may as well work from the heaviest cube to the lightest.
    for (name, heuristic) in heuristics {
        assert!(cases.iter().any(|cubes| heuristic(cubes) < compute_height(cubes)), "{name}");
        assert!(
            cases.iter().any(|cubes| heuristic(&reverse_cubes(cubes)) < compute_height(cubes)),
            "{name}, up"
        );
    }
}

fn has_corner(cube: &Cube) -> bool {
    find_corner(cube).is_some()
}

/// The answers, if the first one for each `key` is remembered and given again.
fn solve_with_cache<K: std::hash::Hash + Eq>(cubes: &[Cube], key: impl Fn(Cube) -> K) -> Vec<bool> {
    let mut cache = HashMap::new();
    cubes.iter().map(|&cube| *cache.entry(key(cube)).or_insert(has_corner(&cube))).collect()
}

/// The answers, if colors are compared only by some `part` of their words.
fn solve_with_word_key(cubes: &[Cube], part: impl Fn(&[u8]) -> u8) -> Vec<bool> {
    let parts = |cube: &Cube| cube.map(|color| u32::from(part(get_color_word(color).as_bytes())));
    cubes.iter().map(|cube| has_corner(&parts(cube))).collect()
}

/// The answers for as long as the sum of their `cost` fits in a buffer of `size`.
fn solve_with_fixed_buffer(
    cubes: &[Cube],
    mut size: usize,
    cost: impl Fn(&Cube) -> usize,
) -> Vec<bool> {
    let fits = |cube: &&Cube| size.checked_sub(cost(cube)).map(|left| size = left).is_some();
    cubes.iter().take_while(fits).map(has_corner).collect()
}

#[test]
fn suite_rejects_each_corner_heuristic() {
    type Heuristic = fn(&[Cube]) -> Vec<bool>;
    let heuristics: [(&str, Heuristic); 11] = [
        ("compares first letters", |cubes| solve_with_word_key(cubes, |word| word[0])),
        ("compares last letters", |cubes| solve_with_word_key(cubes, |word| word[word.len() - 1])),
        ("compares lengths", |cubes| solve_with_word_key(cubes, |word| word.len() as u8)),
        ("caches by the sorted colors", |cubes| {
            solve_with_cache(cubes, |mut cube| {
                cube.sort_unstable();
                cube
            })
        }),
        ("caches by five faces", |cubes| solve_with_cache(cubes, |[five @ .., _]| five)),
        ("caches by a 15-bit key", |cubes| {
            solve_with_cache(cubes, |cube| {
                cube.iter().fold(0, |key, color| 6 * key + color) % (1 << 15)
            })
        }),
        ("tries only the front's corners", |cubes| {
            cubes.iter().map(|&[f, _, l, r, t, b]| has_corner(&[f, 0, l, r, t, b])).collect()
        }),
        ("says YES to four faces of one color", |cubes| {
            let has_four =
                |cube: &Cube| cube.iter().filter(|&&color| color == cube[0]).count() >= 4;
            cubes.iter().map(|cube| has_four(cube) || has_corner(cube)).collect()
        }),
        ("has an array of 49,999 cubes", |cubes| solve_with_fixed_buffer(cubes, 49_999, |_| 1)),
        ("reads into 2 MiB", |cubes| {
            let line_len =
                |cube: &Cube| cube.map(|color| get_color_word(color).len() + 1).iter().sum();
            solve_with_fixed_buffer(cubes, 2 << 20, line_len)
        }),
        ("writes into 190,000 bytes", |cubes| {
            solve_with_fixed_buffer(cubes, 190_000, |cube| {
                if has_corner(cube) { "YES\n" } else { "NO\n" }.len()
            })
        }),
    ];
    let tests: Vec<_> = generate_suite(Problem::Corner).into_iter().flatten().collect();
    let answers = |cubes: &[Cube]| cubes.iter().map(has_corner).collect::<Vec<_>>();
    for cubes in &tests {
        assert_eq!(solve_with_cache(cubes, |cube| cube), answers(cubes), "no heuristic");
        assert_eq!(solve_with_fixed_buffer(cubes, 50_000, |_| 1), answers(cubes), "no heuristic");
    }
    for (name, heuristic) in heuristics {
        assert!(tests.iter().any(|cubes| heuristic(cubes) != answers(cubes)), "{name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tower_shapes_respect_requested_sizes(
        cubes in 1..40u32,
        colors in prop_oneof![1..30u32, Just(u32::MAX)],
        seed: u64,
    ) {
        for shape in Shape::all(Problem::Tower) {
            let sizes = Sizes { case_count: 4, max_cube_count: cubes, color_count: colors };
            for case in Generator::new(Problem::Tower, shape, sizes, seed).into_cases() {
                prop_assert!((1..=cubes as usize).contains(&case.len()), "{shape:?}");
                prop_assert!(case.iter().flatten().all(|c| (1..=colors).contains(c)), "{shape:?}");
            }
        }
    }
}
