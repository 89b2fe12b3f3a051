//! The languages whose sources can be submitted.

use std::path::Path;

const HEADER_EXTENSIONS: [&str; 14] =
    ["h", "hh", "hp", "hpp", "hxx", "h++", "def", "icc", "inc", "inl", "ipp", "tcc", "tpp", "txx"];

/// What Python 3 says about code that is valid in Python 2.
const PYTHON_2_ERRORS: [&str; 7] = [
    "Missing parentheses in call to",
    "multiple exception types must be parenthesized",
    "name 'raw_input' is not defined",
    "name 'xrange' is not defined",
    "name 'long' is not defined",
    "has no attribute 'has_key'",
    "has no attribute 'iteritems'",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::run) enum Language {
    C,
    Cpp,
    Java,
    Python,
}

impl Language {
    /// The language of a source file, by its extension.
    pub(super) fn from_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        match extension.to_ascii_lowercase().as_str() {
            "c" if extension == "c" => Some(Self::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Self::Cpp),
            "java" => Some(Self::Java),
            "py" => Some(Self::Python),
            _ => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Cpp => "C++",
            Self::Java => "Java",
            Self::Python => "Python",
        }
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Java => "java",
            Self::Python => "py",
        }
    }

    pub(super) fn has_preprocessor(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }

    /// The compiler options of each dialect, in the order in which they are tried. Each standard
    /// reserves new names or removes features, and judges accept programs in the old ones.
    pub(super) fn dialects(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::C => &[
                &["-std=gnu17"],
                &["-std=gnu2x"],
                // Strict ISO C does not declare `index`, `y1` or `getline`.
                &["-std=c99"],
                // What GCC accepted before versions 14 and 10, such as `main()` without `int`.
                &["-std=gnu17", "-fpermissive", "-fcommon"],
                &["-std=c99", "-fpermissive", "-fcommon"],
                &["-std=c89", "-fcommon"],
            ],
            Self::Cpp => &[
                &["-std=gnu++20"],
                &["-std=gnu++17"],
                &["-std=gnu++14"],
                &["-std=gnu++11"],
                &["-std=gnu++98"],
            ],
            Self::Java | Self::Python => &[&[]],
        }
    }

    /// A valid program that does nothing. It shows whether a toolchain works.
    pub(super) fn empty_program(self) -> &'static str {
        match self {
            Self::C | Self::Cpp => "int main(void) { return 0; }\n",
            Self::Java => "class Main { public static void main(String[] arguments) {} }\n",
            Self::Python => "pass\n",
        }
    }

    /// What the runtime prints when it reaches the heap limit that it was given.
    pub(in crate::run) fn out_of_memory_marker(self) -> Option<&'static str> {
        (self == Self::Java).then_some("java.lang.OutOfMemoryError")
    }

    /// A hint if a failure's `message` shows that the source is for an unsupported version.
    pub(super) fn find_version_hint(self, message: &str) -> Option<&'static str> {
        let is_python_2 =
            self == Self::Python && PYTHON_2_ERRORS.iter().any(|error| message.contains(error));
        is_python_2.then_some("this looks like Python 2, and sources run as Python 3")
    }
}

/// Whether `path` has the extension of a C or C++ header.
pub(super) fn is_header(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    HEADER_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}
