//! What judges expect of a checker and a validator: arguments, exit codes and report files.

pub(super) const ACCEPTED: u8 = 0;
pub(super) const WRONG_ANSWER: u8 = 1;
pub(super) const WRONG_FORMAT: u8 = 2;
/// An error in the judge's files or arguments. In both protocols, this is not a verdict on a contestant.
pub(super) const JUDGE_ERROR: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Protocol {
    /// For testlib, Polygon and online-judge-tools: exit code 0 is accepted
    Testlib,
    /// For Kattis, DOMjudge and BAPCtools: exit code 42 is accepted, and 43 rejected
    Kattis,
}

#[derive(clap::Args)]
pub(super) struct JudgeOptions {
    /// The judge's convention for arguments and exit codes
    #[arg(long, default_value = "testlib")]
    pub(super) protocol: Protocol,

    /// Passed by testlib judges, and ignored: the rules are the same for every test set
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    testset: Option<String>,

    /// Passed by testlib judges, and ignored: the rules are the same for every group
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    group: Option<String>,
}

impl Protocol {
    /// This protocol's exit code for testlib's `exit_code`.
    pub(super) fn translate_exit_code(self, exit_code: u8) -> u8 {
        match (self, exit_code) {
            (Self::Testlib, _) => exit_code,
            (Self::Kattis, ACCEPTED) => 42,
            (Self::Kattis, _) => 43,
        }
    }
}

/// The report that testlib writes with `-appes`. It is all ASCII, so the declared encoding is true.
pub(super) fn format_xml_report(exit_code: u8, message: &str) -> String {
    let outcome =
        ["accepted", "wrong-answer", "presentation-error", "fail"][usize::from(exit_code)];
    let escaped = message.chars().map(|character| match character {
        '<' | '>' | '&' | '"' | '\u{7F}'.. => format!("&#{};", u32::from(character)),
        _ => character.to_string(),
    });
    let message: String = escaped.collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"windows-1251\"?><result outcome = \"{outcome}\">{message}</result>\n"
    )
}
