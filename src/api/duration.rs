//! Durations in Go's notation.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Go cannot hold more than about 292 years, so Karpenter could not read a longer one either.
const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);

/// Reads `1h30m`, `1.5s`, `200ms` and the like.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // The parser panics when its arithmetic overflows.
    let is_modest = text.len() <= 64 && text.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= 12);
    let parsed = is_modest.then(|| text.parse::<kube::core::Duration>().ok()).flatten();
    (parsed.filter(|duration| !text.is_empty() && !duration.is_negative()).map(Duration::from))
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| format!("{text:?} is not a duration of under 292 years, such as 30s, 5m or 1h30m"))
}

/// A duration as the user spelled it, which is how it must be written back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DurationText(String);

impl DurationText {
    pub fn new(text: &str) -> Self {
        Self(text.to_owned())
    }

    /// `None` stands for `Never`.
    pub fn parse(&self) -> Result<Option<Duration>, String> {
        (self.0 != "Never").then(|| parse_duration(&self.0)).transpose()
    }
}

impl fmt::Display for DurationText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_durations_and_never() {
        let parse = |text| DurationText::new(text).parse();
        assert_eq!(parse("1h30m"), Ok(Some(Duration::from_mins(90))));
        assert_eq!(parse("0s"), Ok(Some(Duration::ZERO)));
        assert_eq!(parse("Never"), Ok(None));
        for bad in ["", "5", "1d", "-1s", "never", "9999999h", "99999999999999999999999999h"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #[test]
        fn no_text_gives_more_than_the_longest(text in "([0-9]{1,30}(\\.[0-9]{0,30})?(ns|ms|s|m|h)){1,5}|\\PC*") {
            prop_assert!(parse_duration(&text).unwrap_or_default() <= LONGEST);
        }
    }
}
