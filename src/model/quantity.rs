//! Kubernetes quantities as exact integers.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

/// An amount in thousandths, which is the finest step that the API server stores for a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 500m, 2 or 1.5Gi")]
pub struct MalformedQuantity(String);

/// Kubernetes caps quantities here, so sums of them cannot overflow 128 bits.
const MAX_MILLI: i128 = i64::MAX as i128 * 1000;
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1000);

    pub const fn from_milli(milli: i64) -> Self {
        Self(milli as i128)
    }

    pub const fn from_whole(whole: i64) -> Self {
        Self(whole as i128 * 1000)
    }

    pub const fn milli(self) -> i128 {
        self.0
    }

    /// The amount in whole units, rounded up.
    pub const fn whole(self) -> i128 {
        -(-self.0).div_euclid(1000)
    }

    pub const fn rounded_up(self) -> Self {
        Self(self.whole() * 1000)
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / 1000.0
    }

    pub const fn is_positive(self) -> bool {
        self.0 > 0
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// A suffix as a power of two and a power of ten.
fn scale_of(suffix: &str) -> Option<(u32, i64)> {
    if let Some((step, _)) = (1..).zip(BINARY_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((10 * step, 0));
    }
    if let Some((step, _)) = (-3..).zip(DECIMAL_SUFFIXES).find(|(_, known)| *known == suffix) {
        return Some((0, 3 * step));
    }
    let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some((0, exponent.into()))
}

/// `digits` x 2^`twos` x 10^`tens`, rounded up and capped. Long multiplication keeps any number of digits exact.
fn scaled(digits: impl DoubleEndedIterator<Item = u8>, twos: u32, tens: i64) -> i128 {
    let mut product: Vec<i128> = Vec::new();
    let mut carry: i128 = 0;
    for digit in digits.rev() {
        carry += i128::from(digit - b'0') << twos;
        product.push(carry % 10);
        carry /= 10;
    }
    while carry > 0 {
        product.push(carry % 10);
        carry /= 10;
    }
    let dropped = usize::try_from(-tens).unwrap_or(0).min(product.len());
    let (fraction, kept) = product.split_at(dropped);
    let zeros = std::iter::repeat_n(&0, usize::try_from(tens.min(30)).unwrap_or(0));
    let value = kept.iter().rev().chain(zeros).fold(0, |value, digit| (value * 10 + digit).min(MAX_MILLI));
    (value + i128::from(fraction.iter().any(|digit| *digit != 0))).min(MAX_MILLI)
}

impl FromStr for Quantity {
    type Err = MalformedQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let malformed = || MalformedQuantity(text.chars().take(64).collect());
        let trimmed = text.trim();
        let unsigned = trimmed.strip_prefix(['+', '-']).unwrap_or(trimmed);
        let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(malformed());
        }
        let (twos, tens) = scale_of(suffix).ok_or_else(malformed)?;
        let milli = scaled(whole.bytes().chain(fraction.bytes()), twos, tens + 3 - fraction.len() as i64);
        Ok(Self(if trimmed.starts_with('-') { -milli } else { milli }))
    }
}

impl fmt::Display for Quantity {
    /// Writes a form that the API server keeps as it is.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let reduced = |base: i128, suffixes: &[&'static str]| {
            let mut form = (self.0 / 1000, "");
            for suffix in suffixes {
                if form.0 == 0 || form.0 % base != 0 {
                    break;
                }
                form = (form.0 / base, *suffix);
            }
            form
        };
        let (binary, decimal) = (reduced(1024, &BINARY_SUFFIXES), reduced(1000, &DECIMAL_SUFFIXES[4..]));
        let (number, suffix) = if binary.0.abs() < decimal.0.abs() { binary } else { decimal };
        write!(f, "{number}{suffix}")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn milli(text: &str) -> i128 {
        text.parse::<Quantity>().unwrap().milli()
    }

    #[test]
    fn reads_every_notation() {
        let cases = [
            ("1", 1000),
            ("+1.5", 1500),
            ("-250m", -250),
            (".5", 500),
            ("5.", 5000),
            ("1k", 1_000_000),
            ("1.5Ki", 1_536_000),
            ("0.1Gi", 107_374_182_400),
            ("1e3", 1_000_000),
            ("12E-2", 120),
            ("1E", 10_i128.pow(21)),
            ("1500u", 2),
            ("1n", 1),
            ("0e999", 0),
            ("1e-999", 1),
            ("1e999", MAX_MILLI),
            ("99999999999999999999999999999999999999999999Ei", MAX_MILLI),
        ];
        for (text, expected) in cases {
            assert_eq!(milli(text), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_a_quantity() {
        for text in ["", "Gi", "1GB", "1 Gi", "1.2.3", "1K", "1e", "1e1.5", "--1", "1,5", "٣"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }

    #[test]
    fn writes_the_shortest_form() {
        for text in ["0", "250m", "2", "110", "1k", "16Gi", "8182Mi", "1G", "-3Ki"] {
            assert_eq!(text.parse::<Quantity>().unwrap().to_string(), text);
        }
    }

    proptest! {
        #[test]
        fn text_round_trips(value in any::<i64>(), shift in 0..50_u32) {
            for quantity in [Quantity::from_milli(value), Quantity::from_whole((value >> 1 >> shift) << shift)] {
                prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
        }

        #[test]
        fn binary_fractions_round_up(whole in 0..1000_i128, fraction in 0..100_000_i128, step in 1..=5_usize) {
            let exact = ((whole * 100_000 + fraction) << (10 * step)) * 1000;
            let text = format!("{whole}.{fraction:05}{}", BINARY_SUFFIXES[step - 1]);
            prop_assert_eq!(milli(&text), (exact + 99_999) / 100_000);
        }

        #[test]
        fn suffixes_equal_exponents(digits in "[0-9]{1,12}(\\.[0-9]{0,12})?", step in 0..10_usize) {
            let exponent = 3 * (step as i32 - 3);
            prop_assert_eq!(milli(&format!("{digits}{}", DECIMAL_SUFFIXES[step])), milli(&format!("{digits}e{exponent}")));
        }

        #[test]
        fn any_text_stays_in_range(text in "[-+]?[0-9.]{0,50}[a-zA-Z]{0,2}-?[0-9]{0,12}|\\PC*") {
            if let Ok(quantity) = text.parse::<Quantity>() {
                prop_assert!(quantity.milli().abs() <= MAX_MILLI);
            }
        }
    }
}
