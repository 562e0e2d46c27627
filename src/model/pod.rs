//! A pod, reduced to what decides where it can run.

use std::fmt;
use std::sync::Arc;

use super::{Labels, Name, NodeSelector, PodSelector, PodVolume, Resources, Toleration};

/// The namespace and name of an object. The namespace of a cluster-scoped object is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub namespace: Name,
    pub name: Name,
}

impl ObjectKey {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: impl Into<Name>) -> Self {
        Self::new(Name::default(), name)
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{}{slash}{}", self.namespace, self.name)
    }
}

/// The replicas of a workload share everything here that is behind an `Arc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub key: ObjectKey,
    pub labels: Arc<Labels>,
    /// What the scheduler charges a node for this pod, one of `pods` included.
    pub requests: Arc<Resources>,
    pub rules: Arc<PodRules>,
    pub volumes: Box<[PodVolume]>,
    pub terminating: bool,
    /// The DaemonSet that owns the pod, in the same namespace.
    pub daemon_set: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodRules {
    /// `nodeSelector` and required node affinity together.
    pub nodes: NodeSelector,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    pub spread: Vec<Spread>,
    /// The weightiest first.
    pub preferences: Vec<Preference>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    /// `None` is every address.
    pub address: Option<Name>,
    pub protocol: Name,
    pub port: i32,
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(address) = &self.address {
            write!(f, "{address}:")?;
        }
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

/// Some pods, and the node label within whose value they count as near.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub pods: PodSelector,
    pub topology_key: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub term: PodTerm,
    pub max_skew: u32,
    pub min_domains: u32,
    pub honors_node_affinity: bool,
    pub honors_taints: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Preference {
    Nodes(NodeSelector),
    Affinity(PodTerm),
    AntiAffinity(PodTerm),
    Spread(Spread),
}
