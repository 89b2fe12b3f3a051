//! The error for a message that breaks the contract.

use std::fmt::Display;

/// An error in one field, such as `cubes[3].left is not set`. It becomes INVALID_ARGUMENT.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field} {description}")]
pub struct Malformed {
    field: String,
    description: String,
}

impl Malformed {
    /// `description` is the rest of a sentence that starts with `field`.
    #[cold]
    pub fn new(field: impl Display, description: impl Display) -> Self {
        Self { field: field.to_string(), description: description.to_string() }
    }

    #[cold]
    pub(crate) fn unset(field: &str) -> Self {
        Self::new(field, "is not set")
    }

    /// The same error, as seen from the message that holds `parent`.
    #[cold]
    pub(crate) fn with_parent_field(self, parent: impl Display) -> Self {
        Self { field: format!("{parent}.{}", self.field), ..self }
    }
}

#[cfg(feature = "grpc")]
impl From<Malformed> for tonic::Status {
    fn from(malformed: Malformed) -> Self {
        Self::invalid_argument(malformed.to_string())
    }
}

/// Converts each element of the repeated field `name`, or reports the first error with its index.
pub(crate) fn convert_each<'a, Wire, Checked>(
    name: &str,
    elements: &'a [Wire],
) -> Result<Vec<Checked>, Malformed>
where
    Checked: TryFrom<&'a Wire, Error = Malformed>,
{
    let mut checked = Vec::with_capacity(elements.len());
    for (index, element) in elements.iter().enumerate() {
        let with_parent_field =
            |error: Malformed| error.with_parent_field(format_args!("{name}[{index}]"));
        checked.push(Checked::try_from(element).map_err(with_parent_field)?);
    }
    Ok(checked)
}
