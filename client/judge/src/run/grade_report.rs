//! The results of `grade`, as a table, CSV or JSON.

use std::collections::BTreeSet;

use anyhow::Result;
use cubes_text::problem::Problem;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::failure::{Failure, MAX_REPORT_LINES};
use super::grade::GradedSubmission;
use super::suite::Suite;
use super::test_result::{TestResult, Verdict};

const UTF_8_BOM: &[u8] = "\u{FEFF}".as_bytes();

/// The results of all submissions.
pub struct Report<'a> {
    /// The problem that they solve.
    pub problem: Problem,
    /// The tests.
    pub suite: &'a Suite,
    /// Each submission's results.
    pub submissions: &'a [GradedSubmission],
}

impl Report<'_> {
    /// A grid of verdicts, followed by the failures.
    pub fn to_table(&self) -> Result<String> {
        let name_widths = self.submissions.iter().map(|graded| graded.name().width());
        let name_width = name_widths.fold("program".len(), usize::max);
        let cell_width = self.suite.len().max(self.submissions.len()).to_string().len().max(2);
        let format_row = |name: &str, cells: Vec<String>, total: &str| {
            let padding = " ".repeat(name_width - name.width());
            let cells: String = cells.iter().map(|cell| format!(" {cell:>cell_width$}")).collect();
            format!("{name}{padding} {cells}  {total}").trim_end().to_owned() + "\n"
        };

        let test_numbers = (1..=self.suite.len()).map(|number| number.to_string());
        let mut table = format_row("program", test_numbers.collect(), "passed");
        for graded in self.submissions {
            let cells = graded.results.iter().map(|result| result.verdict.abbreviation().into());
            let total = format!("{}/{}", graded.passed_count(), self.suite.len());
            table += &format_row(&graded.name(), cells.collect(), &total);
        }
        let passed_counts = (0..self.suite.len()).map(|index| {
            let passed =
                self.submissions.iter().filter(|graded| graded.results[index].is_accepted());
            passed.count().to_string()
        });
        table += &format_row("passed", passed_counts.collect(), "");
        Ok(table + &self.format_legend() + &self.format_failures()?)
    }

    fn format_legend(&self) -> String {
        let verdicts: BTreeSet<_> = self.iter_runs().map(|(_, _, result)| result.verdict).collect();
        let verdicts = verdicts
            .iter()
            .map(|verdict| format!("{} = {}", verdict.abbreviation(), verdict.name()));
        let tests =
            (1..).zip(self.suite).map(|(number, (test, _))| format!("{number:>4} {test}\n"));
        format!(
            "\n{}\n\nTests:\n{}",
            verdicts.collect::<Vec<_>>().join(", "),
            tests.collect::<String>()
        )
    }

    /// The smallest failure of each submission. For a single submission, it is a full report.
    fn format_failures(&self) -> Result<String> {
        let mut text = String::new();
        for graded in self.submissions {
            let Some((test_index, record)) = &graded.smallest_failure else { continue };
            let (test_name, test) = &self.suite[*test_index];
            text += &format!("  {}, on {test_name}:\n    ", graded.name());
            if self.submissions.len() == 1 {
                let failure = Failure::new(test.clone(), record.clone());
                text += failure
                    .format_report(self.problem, &graded.submission, MAX_REPORT_LINES, "")?
                    .trim_end();
            } else {
                text += &record.result.message;
            }
            text.push('\n');
        }
        Ok(if text.is_empty() { text } else { format!("\nSmallest failures:\n{text}") })
    }

    /// CSV with a row for each submission.
    pub fn to_gradebook(&self) -> Result<Vec<u8>> {
        let rows = self.submissions.iter().map(|graded| {
            let (verdict, test, message) = match &graded.smallest_failure {
                Some((test_index, record)) => {
                    (record.result.verdict, &*self.suite[*test_index].0, &*record.result.message)
                }
                None => (Verdict::Accepted, "", ""),
            };
            let (passed, total) = (graded.passed_count().to_string(), self.suite.len().to_string());
            [graded.name(), passed, total, verdict.name().into(), test.into(), message.into()]
        });
        let csv = format_csv(["program", "passed", "total", "verdict", "test", "message"], rows)?;
        // Without a byte-order mark, Excel reads CSV in the system's legacy encoding.
        Ok(if csv.is_ascii() { csv } else { [UTF_8_BOM, &csv].concat() })
    }

    /// CSV with a row for each run.
    pub fn to_csv(&self) -> Result<Vec<u8>> {
        let rows = self.iter_runs().map(|(name, test, result)| {
            [
                name,
                test.to_owned(),
                result.verdict.name().to_owned(),
                format!("{:.3}", to_seconds(result)),
                to_peak_mib(result).map(|peak| format!("{peak:.1}")).unwrap_or_default(),
                result.message.clone(),
            ]
        });
        format_csv(["program", "test", "verdict", "seconds", "peak_mib", "message"], rows)
    }

    /// JSON with an object for each run.
    pub fn to_json(&self) -> Result<String> {
        let runs = self.iter_runs().map(|(name, test, result)| {
            json!({
                "program": name,
                "test": test,
                "verdict": result.verdict.name(),
                "seconds": to_seconds(result),
                "peak_mib": to_peak_mib(result),
                "message": result.message,
            })
        });
        Ok(serde_json::to_string_pretty(&runs.collect::<Vec<_>>())? + "\n")
    }

    /// The submission's name, the test's name and the result of each run.
    fn iter_runs(&self) -> impl Iterator<Item = (String, &str, &TestResult)> {
        self.submissions.iter().flat_map(|graded| {
            let results = self.suite.iter().zip(&graded.results);
            results.map(|((test, _), result)| (graded.name(), test.as_str(), result))
        })
    }
}

fn to_seconds(result: &TestResult) -> f64 {
    result.usage.cpu_time.as_millis() as f64 / 1000.0
}

fn to_peak_mib(result: &TestResult) -> Option<f64> {
    result.usage.peak_memory.map(|bytes| ((10 * bytes) >> 20) as f64 / 10.0)
}

fn format_csv<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<Vec<u8>> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(header)?;
    for row in rows {
        csv.write_record(row.map(|cell| escape_formulas(&cell)))?;
    }
    Ok(csv.into_inner()?)
}

/// Puts `'` before anything that a spreadsheet would run as a formula. In many locales, spreadsheets
/// also start a new cell at a semicolon.
fn escape_formulas(cell: &str) -> String {
    let parts = cell.split(';').map(|part| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    });
    parts.collect::<Vec<_>>().join(";")
}
