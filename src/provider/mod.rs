//! Sources of machines. Each has a folder, and serves one kind of NodeClass.

pub mod cluster_api;
pub mod frozen;
pub mod kwok;
pub mod price_list;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use kube::api::ApiResource;

use crate::api::Invalid;
use crate::api::custom::conditions::Verdict;
use crate::api::custom::{NodeClaim, NodeClass, NodeClassRef};
use crate::model::{InstanceType, Labels, Name, Offering, Price, Resources};

#[derive(Debug, thiserror::Error)]
pub enum ProviderError {
    /// The offering is sold out. Another may work.
    #[error("no capacity: {0}")]
    NoCapacity(String),
    #[error("the NodeClass is not ready: {0}")]
    ClassNotReady(String),
    #[error("the machine does not exist")]
    NotFound,
    /// The call is to be repeated shortly. With what it waits for. A provider gives a pending launch its own deadline.
    #[error("{0}")]
    Pending(String),
    /// The call may or may not have taken effect.
    #[error("{0}")]
    Retry(String),
}

impl From<kube::Error> for ProviderError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_not_found() => Self::NotFound,
            error => Self::Retry(error.to_string()),
        }
    }
}

fn retry(error: impl ToString) -> ProviderError {
    ProviderError::Retry(error.to_string())
}

impl ProviderError {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::NoCapacity(_) => "InsufficientCapacityError",
            Self::ClassNotReady(_) => "NodeClassNotReadyError",
            Self::NotFound => "NodeClaimNotFoundError",
            Self::Pending(_) | Self::Retry(_) => "",
        }
    }
}

/// What a provider sells. It answers from memory, so `joiner plan` needs no more than this.
pub trait Catalog: Send + Sync {
    /// `None` if it serves every kind, without a look at the class.
    fn class_kind(&self) -> Option<ApiResource>;

    fn serves(&self, class: &NodeClassRef) -> bool {
        self.class_kind().is_none_or(|kind| kind.group == class.group && kind.kind == class.kind)
    }

    /// Validates the class too. Equal answers should be the same `Arc`.
    fn instance_types(&self, class: &NodeClass) -> Result<Arc<[InstanceType]>, Invalid>;

    /// Entries that are left out because they are broken.
    fn skipped(&self) -> &[Invalid] {
        &[]
    }

    /// Further conditions for the class. They have no say in `Ready`.
    fn conditions(&self, _class: &NodeClass) -> Vec<(&'static str, Verdict)> {
        Vec::new()
    }

    /// Whether a machine launched from `class` now would differ from the claim's.
    fn has_drifted(&self, _claim: &NodeClaim, _class: &NodeClass) -> bool {
        false
    }

    /// `None` if nothing bounds the removal of this machine. No node is drained that could not then be removed.
    fn removal_limit(&self, _machine: &MachineRef) -> Option<RemovalLimit> {
        None
    }
}

/// How many of the machines that belong together may be removed now.
#[derive(Clone)]
pub struct RemovalLimit {
    /// The same for all of them.
    pub group: Name,
    pub count: usize,
    /// Why no more than that.
    pub why: String,
}

/// A machine that runs and has no claim, and should get one.
pub struct Stray {
    pub provider_id: Name,
    pub instance_type: Name,
}

/// One attempt to buy a machine for a claim.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub claim: &'a NodeClaim,
    pub class: &'a NodeClass,
    pub instance_type: &'a InstanceType,
    pub offering: &'a Offering,
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub provider_id: Name,
    pub image_id: Option<String>,
    pub price: Price,
    pub labels: Labels,
    pub annotations: BTreeMap<String, String>,
    pub capacity: Resources,
    pub allocatable: Resources,
}

/// Finds a machine, even one whose ID never reached its claim.
#[derive(Clone, Debug, Default)]
pub struct MachineRef {
    pub provider_id: Option<Name>,
    pub claim_name: Name,
    pub claim_uid: Name,
}

impl From<&NodeClaim> for MachineRef {
    fn from(claim: &NodeClaim) -> Self {
        let claim_uid = claim.metadata.uid.as_deref().unwrap_or_default().into();
        Self { provider_id: claim.provider_id().cloned(), claim_name: claim.name().into(), claim_uid }
    }
}

impl RepairPolicy {
    pub const fn not_ready_for(patience: Duration) -> [Self; 2] {
        [
            Self { condition: "Ready", status: "False", patience },
            Self { condition: "Ready", status: "Unknown", patience },
        ]
    }
}

/// A Node that has had this condition for this long is beyond healing by itself.
pub struct RepairPolicy {
    pub condition: &'static str,
    pub status: &'static str,
    pub patience: Duration,
}

#[async_trait]
pub trait Provider: Catalog {
    /// For logs and metrics.
    fn name(&self) -> &'static str;

    /// Runs for ever, in every replica, and keeps the catalog up to date.
    async fn watch(&self) {
        std::future::pending().await
    }

    /// False until the first attempt to read the catalog has ended.
    fn has_started(&self) -> bool {
        true
    }

    /// Returns when the catalog has changed. It has one caller.
    async fn changed(&self) {
        std::future::pending().await
    }

    /// A claim with the annotation `joiner.sh/adopts` must be launched as that machine, or fail with `NotFound`.
    fn strays(&self) -> Vec<Stray> {
        Vec::new()
    }

    fn repair_policies(&self) -> &'static [RepairPolicy];

    /// A claim gets one machine however often this is called, across restarts too: if it has one, that one is returned.
    async fn launch(&self, order: Order<'_>) -> Result<Machine, ProviderError>;

    /// Called while a launched claim has no Node, for a provider that must act for one to appear.
    /// Returns when to call it again, if that is known.
    async fn boot(&self, _claim: &NodeClaim) -> Result<Option<Duration>, ProviderError> {
        Ok(None)
    }

    /// Asks the source itself, not a cache. A machine that is being removed does not exist.
    async fn exists(&self, machine: &MachineRef) -> Result<bool, ProviderError>;

    /// Called until it answers [`ProviderError::NotFound`].
    async fn delete(&self, machine: &MachineRef) -> Result<(), ProviderError>;

    /// The machines that were launched for claims and are not being removed. It may be slightly stale.
    async fn list(&self) -> Result<Vec<MachineRef>, ProviderError>;
}
