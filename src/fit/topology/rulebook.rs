//! Which counts the pods of a snapshot depend on, and which pods go into each.

use std::collections::BTreeMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::model::{
    Labels, Name, Node, NodeSelector, Pod, PodRules, PodSelector, PodTerm, Preference, Snapshot, Spread, Toleration,
    keys,
};

/// A topology key that some rule uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyId(usize);

/// A count of certain pods in each domain of one topology key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CounterId(pub(super) usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Counted<'a> {
    /// Pods that match all of the selectors.
    Matching(Vec<&'a PodSelector>),
    /// Pods that have an anti-affinity term with this selector.
    Avoiding(&'a PodSelector),
    /// Matching pods that are not terminating, on the nodes of a scope.
    Spreading { pods: &'a PodSelector, scope: usize },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Counter<'a> {
    key: KeyId,
    counted: Counted<'a>,
}

/// The nodes whose domains take part in a spread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Scope<'a> {
    key: KeyId,
    /// A node that lacks the key of any of the pod's constraints takes part in none of them.
    all_keys: Vec<KeyId>,
    nodes: Option<&'a NodeSelector>,
    tolerations: Option<&'a [Toleration]>,
}

/// The counters behind the terms of one [`PodRules`], in the order of those terms.
#[derive(Clone, Debug, Default)]
pub(super) struct TermCounters {
    pub affinity: Vec<CounterId>,
    pub anti_affinity: Vec<CounterId>,
    pub spread: Vec<CounterId>,
    pub preferences: Vec<Option<CounterId>>,
    /// The counters of pods that have these anti-affinity terms.
    avoiding: Vec<CounterId>,
}

/// Where a node is, as far as any rule can tell.
#[derive(Clone, Debug)]
pub struct Location {
    domains: Vec<Option<Name>>,
    pub(super) scopes: FixedBitSet,
}

impl Location {
    pub fn domain(&self, key: KeyId) -> Option<&Name> {
        self.domains[key.0].as_ref()
    }

    /// This location without its hostname.
    pub fn without_host(&self) -> Self {
        let mut location = self.clone();
        location.domains[Rulebook::HOST.0] = None;
        location
    }
}

#[derive(Debug)]
pub struct Rulebook<'a> {
    namespaces: &'a BTreeMap<Name, Labels>,
    keys: IndexSet<Name, FxBuildHasher>,
    scopes: IndexSet<Scope<'a>, FxBuildHasher>,
    counters: IndexSet<Counter<'a>, FxBuildHasher>,
    /// The counters of each pod's rules, keyed by the address of the rules, which replicas share.
    terms: FxHashMap<usize, TermCounters>,
    /// Counters by a label that their pods must have, so that a pod is not tried against every selector.
    by_label: FxHashMap<(&'a str, &'a str), Vec<CounterId>>,
    unindexed: Vec<CounterId>,
    selected_keys: FxHashSet<&'a str>,
}

impl<'a> Rulebook<'a> {
    pub const HOST: KeyId = KeyId(0);

    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut book = Self {
            namespaces: &snapshot.namespaces,
            keys: [keys::HOSTNAME.into()].into_iter().collect(),
            scopes: IndexSet::default(),
            counters: IndexSet::default(),
            terms: FxHashMap::default(),
            by_label: FxHashMap::default(),
            unindexed: Vec::new(),
            selected_keys: FxHashSet::default(),
        };
        for pending in &snapshot.pending {
            book.enter(&pending.pod.rules, Self::terms_of_pending);
        }
        let bound = snapshot.nodes.iter().flat_map(|node| &node.pods).chain(&snapshot.daemons);
        for pod in bound.filter(|pod| !pod.rules.anti_affinity.is_empty()) {
            book.enter(&pod.rules, Self::terms_of_bound);
        }
        book
    }

    fn enter(&mut self, rules: &'a Arc<PodRules>, terms: fn(&mut Self, &'a PodRules) -> TermCounters) {
        let address = Arc::as_ptr(rules).addr();
        if !self.terms.contains_key(&address) {
            let terms = terms(self, rules);
            self.terms.insert(address, terms);
        }
    }

    /// Once a pod has its node, only its anti-affinity still matters.
    fn terms_of_bound(&mut self, rules: &'a PodRules) -> TermCounters {
        let avoiding = rules.anti_affinity.iter().map(|term| self.counter(term, Counted::Avoiding(&term.pods)));
        TermCounters { avoiding: avoiding.collect(), ..TermCounters::default() }
    }

    fn terms_of_pending(&mut self, rules: &'a PodRules) -> TermCounters {
        let all_affinity = Counted::Matching(rules.affinity.iter().map(|term| &term.pods).collect());
        let matching = |term: &'a PodTerm| Counted::Matching(vec![&term.pods]);
        TermCounters {
            affinity: rules.affinity.iter().map(|term| self.counter(term, all_affinity.clone())).collect(),
            anti_affinity: rules.anti_affinity.iter().map(|term| self.counter(term, matching(term))).collect(),
            spread: rules.spread.iter().map(|spread| self.spread_counter(spread, &rules.spread, rules)).collect(),
            preferences: (rules.preferences.iter())
                .map(|preference| match preference {
                    Preference::Nodes(_) => None,
                    Preference::Affinity(term) | Preference::AntiAffinity(term) => {
                        Some(self.counter(term, matching(term)))
                    }
                    Preference::Spread(spread) => Some(self.spread_counter(spread, &[], rules)),
                })
                .collect(),
            ..self.terms_of_bound(rules)
        }
    }

    fn key(&mut self, term: &PodTerm) -> KeyId {
        KeyId(self.keys.insert_full(term.topology_key.clone()).0)
    }

    fn spread_counter(&mut self, spread: &'a Spread, peers: &[Spread], rules: &'a PodRules) -> CounterId {
        let scope = Scope {
            key: self.key(&spread.term),
            all_keys: peers.iter().chain([spread]).map(|peer| self.key(&peer.term)).sorted().dedup().collect(),
            nodes: spread.honors_node_affinity.then_some(&rules.nodes),
            tolerations: spread.honors_taints.then_some(&rules.tolerations),
        };
        let scope = self.scopes.insert_full(scope).0;
        self.counter(&spread.term, Counted::Spreading { pods: &spread.term.pods, scope })
    }

    fn counter(&mut self, term: &PodTerm, counted: Counted<'a>) -> CounterId {
        let counter = Counter { key: self.key(term), counted };
        let (index, is_new) = self.counters.insert_full(counter);
        if is_new {
            self.index(CounterId(index));
        }
        CounterId(index)
    }

    fn index(&mut self, id: CounterId) {
        let selectors = match &self.counters[id.0].counted {
            Counted::Matching(all) => all.as_slice(),
            Counted::Avoiding(pods) | Counted::Spreading { pods, .. } => std::slice::from_ref(pods),
        };
        let conditions = selectors.iter().flat_map(|&pods| &pods.labels).flat_map(|labels| labels.iter());
        let conditions: Vec<_> = conditions.collect();
        self.selected_keys.extend(conditions.iter().map(|&(key, _)| &**key));
        let needed = conditions.into_iter().filter(|(_, values)| !values.admits(None));
        let indexed_under = |key: &'a str, value: &'a str| self.by_label.get(&(key, value)).map_or(0, Vec::len);
        let rarest = needed
            .filter_map(|(key, values)| Some((key, values.listed()?)))
            .min_by_key(|(key, values)| values.iter().map(|value| 1 + indexed_under(key, value)).sum::<usize>());
        match rarest {
            Some((key, values)) => {
                values.iter().for_each(|value| self.by_label.entry((key, value)).or_default().push(id))
            }
            None => self.unindexed.push(id),
        }
    }

    pub(super) fn terms(&self, rules: &Arc<PodRules>) -> Option<&TermCounters> {
        self.terms.get(&Arc::as_ptr(rules).addr())
    }

    pub(super) fn selects(&self, selector: &PodSelector, pod: &Pod) -> bool {
        let namespace = &pod.key.namespace;
        selector.matches(namespace, self.namespaces.get(namespace).unwrap_or(Labels::empty()), &pod.labels)
    }

    fn candidates(&self, pod: &Pod) -> impl Iterator<Item = CounterId> {
        let indexed = pod.labels.iter().filter_map(|(key, value)| self.by_label.get(&(&**key, &**value)));
        indexed.flatten().chain(&self.unindexed).copied().collect_vec().into_iter()
    }

    /// The counters that go up when `pod` is placed.
    pub fn counted_in(&self, pod: &Pod) -> Vec<CounterId> {
        let matching = self.candidates(pod).filter(|id| match &self.counters[id.0].counted {
            Counted::Matching(all) => all.iter().all(|selector| self.selects(selector, pod)),
            Counted::Avoiding(_) => false,
            // For spread, the scheduler takes an empty selector to count no pod.
            Counted::Spreading { pods, .. } => {
                !pod.terminating && pods.labels.as_ref().is_some_and(|l| !l.is_empty()) && self.selects(pods, pod)
            }
        });
        let avoiding = self.terms(&pod.rules).into_iter().flat_map(|terms| terms.avoiding.iter().copied());
        matching.chain(avoiding).sorted().dedup().collect()
    }

    /// The counters of the pods whose anti-affinity selects `pod`.
    pub(super) fn avoided_by(&self, pod: &Pod) -> Vec<CounterId> {
        self.candidates(pod)
            .filter(|id| matches!(&self.counters[id.0].counted, Counted::Avoiding(pods) if self.selects(pods, pod)))
            .collect()
    }

    /// Whether any selector looks at this pod label. Pods that differ only in other labels are interchangeable.
    pub fn is_selected(&self, label: &str) -> bool {
        self.selected_keys.contains(label)
    }

    pub fn topology_keys(&self) -> impl Iterator<Item = &Name> {
        self.keys.iter()
    }

    pub fn key_of(&self, counter: CounterId) -> KeyId {
        self.counters[counter.0].key
    }

    pub fn key_name(&self, key: KeyId) -> &Name {
        &self.keys[key.0]
    }

    pub(super) fn scope_of(&self, counter: CounterId) -> Option<usize> {
        match self.counters[counter.0].counted {
            Counted::Spreading { scope, .. } => Some(scope),
            _ => None,
        }
    }

    pub(super) fn scope_key(&self, scope: usize) -> KeyId {
        self.scopes[scope].key
    }

    /// The numbers of counters and of scopes.
    pub(super) fn sizes(&self) -> (usize, usize) {
        (self.counters.len(), self.scopes.len())
    }

    pub fn locate(&self, node: &Node) -> Location {
        let domains: Vec<Option<Name>> = self.keys.iter().map(|key| node.labels.value(key).cloned()).collect();
        let mut scopes = FixedBitSet::with_capacity(self.scopes.len());
        scopes.extend(self.scopes.iter().positions(|scope| {
            scope.all_keys.iter().all(|key| domains[key.0].is_some())
                && scope.nodes.is_none_or(|selector| selector.matches(&node.name, &node.labels))
                && scope
                    .tolerations
                    .is_none_or(|tolerations| !node.taints.iter().any(|taint| taint.repels(tolerations)))
        }));
        Location { domains, scopes }
    }
}
