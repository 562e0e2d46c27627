//! The labels of a pod, a node or a namespace.

use std::sync::{Arc, LazyLock};

use super::{Name, keys};

/// A small map, sorted by key. Copies share it until one changes, since each snapshot copies those of every node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels(Arc<Vec<(Name, Name)>>);

impl Default for Labels {
    fn default() -> Self {
        Self::empty().clone()
    }
}

impl Labels {
    /// All empty maps share this one, so that making one allocates nothing.
    pub fn empty() -> &'static Self {
        static EMPTY: LazyLock<Labels> = LazyLock::new(|| Labels(Arc::default()));
        &EMPTY
    }

    pub fn value(&self, key: &str) -> Option<&Name> {
        // Keys mostly differ in length, which makes a scan faster than a binary search.
        self.0.iter().find(|(known, _)| **known == *key).map(|(_, value)| value)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.value(key).map(|value| &**value)
    }

    /// The name of the instance type of a node with these labels.
    pub fn type_name(&self) -> Option<&Name> {
        self.value(keys::MACHINE_GROUP).or_else(|| self.value(keys::INSTANCE_TYPE))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.value(key).is_some()
    }

    pub fn insert(&mut self, key: impl Into<Name>, value: impl Into<Name>) {
        let (key, value, pairs) = (key.into(), value.into(), Arc::make_mut(&mut self.0));
        // Keys mostly come in their order.
        if pairs.last().is_none_or(|(last, _)| *last < key) {
            return pairs.push((key, value));
        }
        match pairs.binary_search_by(|(known, _)| known.cmp(&key)) {
            Ok(at) => pairs[at].1 = value,
            Err(at) => pairs.insert(at, (key, value)),
        }
    }

    /// Copies `other` in, overwriting the values of shared keys.
    pub fn extend(&mut self, other: &Self) {
        for (key, value) in other.iter() {
            self.insert(key.clone(), value.clone());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Adds the deprecated name of each label that has one, for pods that still select by it.
    pub fn with_aliases(mut self) -> Self {
        for (alias, current) in keys::ALIASES {
            if let Some(value) = self.value(current).cloned()
                && !self.contains(alias)
            {
                self.insert(alias, value);
            }
        }
        self
    }

    /// These labels as they stand on a node that has finished joining. A hostname that is set stays.
    pub fn of_initialized_node(mut self, name: &Name) -> Self {
        if !self.contains(keys::HOSTNAME) {
            self.insert(keys::HOSTNAME, name.clone());
        }
        self.insert(keys::REGISTERED, "true");
        self.insert(keys::INITIALIZED, "true");
        self.with_aliases()
    }

    /// The labels whose keys pass `keep`.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        Self(Arc::new(self.0.iter().filter(|(key, _)| keep(key)).cloned().collect()))
    }
}

impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut labels = Self(Arc::new(Vec::with_capacity(pairs.size_hint().0)));
        for (key, value) in pairs {
            labels.insert(key, value);
        }
        labels
    }
}
