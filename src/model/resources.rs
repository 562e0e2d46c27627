//! Amounts of CPU, memory and the like.

use std::fmt;

use itertools::Itertools;

use super::{Name, Quantity};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceName {
    Cpu,
    Memory,
    Pods,
    EphemeralStorage,
    Other(Name),
}

impl ResourceName {
    /// The pseudo-resource that counts a pool's nodes.
    pub fn nodes() -> Self {
        Self::Other("nodes".into())
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Cpu => "cpu",
            Self::Memory => "memory",
            Self::Pods => "pods",
            Self::EphemeralStorage => "ephemeral-storage",
            Self::Other(name) => name,
        }
    }

    pub fn is_device(&self) -> bool {
        matches!(self, Self::Other(_)) && !self.is_huge_pages()
    }

    pub fn is_huge_pages(&self) -> bool {
        self.as_str().starts_with("hugepages-")
    }

    /// The amount in the steps that the scheduler counts: thousandths of a CPU, and whole units of the rest.
    pub fn steps(&self, amount: Quantity) -> i64 {
        let steps = if *self == Self::Cpu { amount.milli() } else { amount.whole() };
        steps.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

impl From<&str> for ResourceName {
    fn from(name: &str) -> Self {
        match name {
            "cpu" => Self::Cpu,
            "memory" => Self::Memory,
            "pods" => Self::Pods,
            "ephemeral-storage" => Self::EphemeralStorage,
            other => Self::Other(other.into()),
        }
    }
}

impl fmt::Display for ResourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Amounts by resource, sorted by name. A resource that is listed as zero differs from one that is not listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Resources(Vec<(ResourceName, Quantity)>);

impl Resources {
    pub fn listed(&self, name: &ResourceName) -> Option<Quantity> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, amount)| *amount)
    }

    pub fn get(&self, name: &ResourceName) -> Quantity {
        self.listed(name).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceName, Quantity)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn set(&mut self, name: ResourceName, amount: Quantity) {
        match self.0.binary_search_by(|(known, _)| known.cmp(&name)) {
            Ok(at) => self.0[at].1 = amount,
            Err(at) => self.0.insert(at, (name, amount)),
        }
    }

    /// Sets each resource of `other` to `combine(own amount if listed, other's amount)`.
    pub fn merge(&mut self, other: &Self, combine: impl Fn(Option<Quantity>, Quantity) -> Quantity) {
        for (name, amount) in other.iter() {
            match self.0.iter_mut().find(|(known, _)| known == name) {
                Some((_, own)) => *own = combine(Some(*own), amount),
                None => self.set(name.clone(), combine(None, amount)),
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.merge(other, |own, amount| own.unwrap_or_default() + amount);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.merge(other, |own, amount| own.unwrap_or_default() - amount);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.merge(other, |own, amount| own.map_or(amount, |own| own.max(amount)));
    }

    /// The amounts as the scheduler counts them: fractions of anything but CPU are rounded up.
    pub fn rounded_up(mut self) -> Self {
        for (_, amount) in self.0.iter_mut().filter(|(name, _)| *name != ResourceName::Cpu) {
            *amount = amount.rounded_up();
        }
        self
    }
}

impl FromIterator<(ResourceName, Quantity)> for Resources {
    fn from_iter<I: IntoIterator<Item = (ResourceName, Quantity)>>(amounts: I) -> Self {
        let mut resources = Self::default();
        for (name, amount) in amounts {
            resources.set(name, amount);
        }
        resources
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.iter().format_with(", ", |(name, amount), f| f(&format_args!("{name} {amount}"))))
    }
}
