//! A contest solution with a selectable bug, for the tests of `stress`, `grade` and `check`.
//!
//! Usage: `student MISTAKE < input`. With `none`, it is right, but breaks ties unlike `cubes solve`.

use std::error::Error;
use std::{env, io};

const FACES: [&str; 6] = ["front", "back", "left", "right", "top", "bottom"];

fn main() -> Result<(), Box<dyn Error>> {
    let bug = env::args().nth(1).ok_or("name a mistake, or none")?;
    let input = io::read_to_string(io::stdin())?;
    let words: Vec<&str> = input.split_whitespace().collect();
    let output = if words.get(1).is_some_and(|word| word.parse::<usize>().is_err()) {
        solve_corners(&bug, &words[1..])
    } else {
        solve_towers(&bug, &words.iter().map(|word| word.parse()).collect::<Result<Vec<_>, _>>()?)
    };
    print!("{output}");
    Ok(())
}

fn solve_corners(bug: &str, words: &[&str]) -> String {
    let mut output = String::new();
    for cube in words.chunks(6) {
        let found = cube.iter().any(|color| match bug {
            "opposite-faces-meet" => cube.iter().filter(|&other| other == color).count() >= 3,
            _ => cube.chunks(2).all(|pair| pair.contains(color)),
        });
        output += if found { "YES\n" } else { "NO\n" };
    }
    output
}

fn solve_towers(bug: &str, mut numbers: &[usize]) -> String {
    let (mut best, mut answers) = ((0, Vec::new()), Vec::new());
    while let Some((&count @ 1.., rest)) = numbers.split_first() {
        let colors;
        (colors, numbers) = rest.split_at(6 * count);
        let found = find_tower(bug, colors);
        if bug != "keeps-state" || found.0 >= best.0 {
            best = found;
        }

        let (height, placements) = best.clone();
        let mut answer = format!("Case #{}\n{height}\n", answers.len() + 1);
        for placement in placements {
            let face = if bug == "prints-bottom-face" { placement ^ 1 } else { placement };
            answer += &format!("{} {}\n", placement / 6 + 1, FACES[face % 6]);
        }
        answers.push(answer);
    }
    if bug == "capacity-1000-cases" {
        answers.truncate(1000);
    }
    answers.join("\n")
}

/// The usual quadratic method. A placement is `6 * cube + top face`, and an index into `colors`.
fn find_tower(bug: &str, colors: &[usize]) -> (usize, Vec<usize>) {
    let mut heights = vec![0; colors.len()];
    let fits = |above: usize, under: usize| {
        colors[above ^ 1] == colors[under] && (bug != "loses-color-100" || colors[under] < 100)
    };
    let list_predecessors =
        |under: usize| 0..if bug == "uses-a-cube-twice" { under } else { under / 6 * 6 };
    for under in 0..colors.len() {
        let initial_height = usize::from(bug != "starts-with-first-cube" || under < 6);
        let predecessors =
            list_predecessors(under).filter(|&above| heights[above] > 0 && fits(above, under));
        let tallest = predecessors.map(|above| heights[above] + 1).max().unwrap_or(initial_height);
        heights[under] = heights[under].max(tallest);
    }

    let first_base = if bug == "ends-with-last-cube" { colors.len() - 6 } else { 0 };
    let mut under = (first_base..colors.len()).max_by_key(|&base| heights[base]).unwrap_or(0);
    let (height, mut placements) = (heights[under], vec![under]);
    while let Some(above) = list_predecessors(under).rfind(|&above| {
        let fits = fits(above, under) || bug == "walks-back-by-height";
        fits && heights[above] > 0 && heights[above] + 1 == heights[under]
    }) {
        placements.insert(0, above);
        under = above;
    }
    match bug {
        "zero-if-nothing-stacks" if height == 1 => (0, Vec::new()),
        "prints-every-base" if height == 1 => (1, (0..colors.len()).step_by(6).collect()),
        "capacity-499-layers" if height > 499 => (499, placements[..499].to_vec()),
        _ => (height, placements),
    }
}
