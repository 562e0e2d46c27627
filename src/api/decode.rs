//! Decoding that says which field is wrong.

use std::fmt::Display;

use serde::de::DeserializeOwned;

use super::Interner;

/// The path of a document's root.
const WHOLE: &str = ".";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{problem}", if field == WHOLE { String::new() } else { format!("{field}: ") })]
pub struct Invalid {
    pub field: String,
    pub problem: String,
}

impl Invalid {
    pub fn new(field: impl Display, problem: impl Display) -> Self {
        Self { field: field.to_string(), problem: problem.to_string() }
    }
}

/// Something that is made from the JSON of one Kubernetes object.
pub trait Decode: Sized + Send + Sync + 'static {
    fn decode(json: &str, interner: &Interner) -> Result<Self, Invalid>;
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Invalid> {
    // Tracking the path is slow, so it is done only to describe a failure.
    serde_json::from_str(json).or_else(|_| {
        let mut reader = serde_json::Deserializer::from_str(json);
        let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            let cause = error.inner();
            let position = format!(" at line {} column {}", cause.line(), cause.column());
            let text = cause.to_string();
            Invalid::new(error.path(), if cause.is_data() { text.trim_end_matches(&position) } else { &text })
        })?;
        reader.end().map(|()| value).map_err(|error| Invalid::new(WHOLE, error))
    })
}
