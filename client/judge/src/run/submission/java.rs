//! Finds the declarations that decide a Java source's file name and main class.

use super::tokens::{is_identifier_character, tokenize};

/// A longer class name does not fit in a file name.
const MAX_NAME_BYTES: usize = 200;

/// The declarations of one source file.
pub(super) struct Declarations {
    /// The file's name without its extension, which `javac` requires to be the public class's.
    pub(super) file_stem: String,
    /// The binary name of the class to start.
    pub(super) main_class: String,
    /// The kind of that class's `main` method, if it has one.
    pub(super) main_kind: Option<MainKind>,
}

/// The kinds of `main` method, in increasing order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MainKind {
    /// An instance method, or one without parameters. It is an entry point only since Java 25.
    Other,
    /// `static void main(String[])`
    Static,
}

/// Finds the declarations by matching braces. Only an invalid source can mislead it.
pub(super) fn find_declarations(source: &str) -> Declarations {
    let (mut package, mut public_class, mut main_classes) = (String::new(), None, Vec::new());
    // For each open brace, the class that it opens, if any.
    let mut scopes: Vec<Option<&str>> = Vec::new();
    let mut declared_class = None;
    let (mut is_public, mut is_static) = (false, false);

    let tokens: Vec<_> = tokenize(source).collect();
    for index in 0..tokens.len() {
        match tokens[index..] {
            ["package", ref rest @ ..] if package.is_empty() => {
                package = rest.iter().copied().take_while(|&token| token != ";").collect();
                package.push('.');
            }
            ["public", ..] if scopes.is_empty() => is_public = true,
            ["static", ..] => is_static = true,
            ["class" | "interface" | "enum", name, ..] | ["record", name, "(" | "<", ..]
                if name.starts_with(is_identifier_character) && name.len() <= MAX_NAME_BYTES =>
            {
                declared_class = Some(name);
                if std::mem::take(&mut is_public) {
                    public_class.get_or_insert(name);
                }
            }
            ["void", "main", "(", ref rest @ ..] => {
                let mut parameters = rest.iter().take_while(|&&token| token != ")");
                let has_arguments = parameters.any(|&token| token == "String");
                let kind =
                    if is_static && has_arguments { MainKind::Static } else { MainKind::Other };
                let classes: Option<Vec<&str>> = scopes.iter().copied().collect();
                main_classes.extend(classes.map(|classes| (kind, classes.join("$"))));
            }
            ["{", ..] => scopes.push(declared_class.take()),
            ["}", ..] => drop(scopes.pop()),
            _ => {}
        }
        is_static &= !matches!(tokens[index], "{" | "}" | ";");
    }

    let file_stem = public_class.unwrap_or("Main");
    // Reversed, because `max_by_key` returns the last maximum.
    let best = main_classes
        .iter()
        .rev()
        .max_by_key(|(kind, class)| (kind, class == file_stem, class == "Main"));
    // A method outside any class belongs to an implicit one, which is named for the file.
    let main_class = best.map(|(_, class)| class.as_str()).filter(|class| !class.is_empty());
    Declarations {
        file_stem: file_stem.to_owned(),
        main_class: package + main_class.unwrap_or(file_stem),
        main_kind: best.map(|&(kind, _)| kind),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_file_stem_and_main_class() {
        for (source, file_stem, main_class) in [
            ("public class Tower { MAIN }", "Tower", "Tower"),
            ("class Cube { public int a; } class Tower { MAIN }", "Main", "Tower"),
            ("package a . b; import c.*; public final class T { MAIN }", "T", "a.b.T"),
            ("class Test { MAIN } public class Tower { MAIN }", "Tower", "Tower"),
            ("class Test { MAIN } class Main { MAIN }", "Main", "Main"),
            ("class First { MAIN } class Second { MAIN }", "Main", "First"),
            ("public class Cube {} class Tower { MAIN }", "Cube", "Tower"),
            ("public class A { public static class B { MAIN } }", "A", "A$B"),
            ("class Solver { static int a; void main() {} } class T { MAIN }", "Main", "T"),
            ("public class A { void main(String[] a) {} } class T { MAIN }", "A", "T"),
            ("class Main { static void main(int a) {} } class T { MAIN }", "Main", "T"),
            ("class T { void main() {} }", "Main", "T"),
            ("record Cube(int a) {} public record Año<T>(T a) { MAIN }", "Año", "Año"),
            ("@A({1}) public @B({2}) class T { Object o = T.class; MAIN }", "T", "T"),
            ("// public class A { \\\n/* package b; */ class T { MAIN }", "Main", "T"),
            (r#"class T { char a = '}', b = '\''; String c = "\"}//"; MAIN }"#, "Main", "T"),
            ("class T { String a = \"\"\"\n \" } \"\"\"; MAIN }", "Main", "T"),
            ("void main() {}", "Main", "Main"),
            ("} public class /* \"", "Main", "Main"),
        ] {
            let main = "public static void main(String[] a) {}";
            let found = find_declarations(&source.replace("MAIN", main));
            assert_eq!(
                (&*found.file_stem, &*found.main_class),
                (file_stem, main_class),
                "{source}"
            );
        }
    }
}
