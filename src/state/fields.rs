//! The fields by which records can be looked up.

use crate::api::Decode;
use crate::api::builtin::{
    CsiNode, DisruptionBudget, LimitRange, Namespace, NodeRecord, PodRecord, RuntimeClass, StorageClassRecord,
    VolumeAttachment, Workload,
};
use crate::api::custom::conditions;
use crate::api::custom::{NodeClaim, NodeClass, NodeClassRef, NodePool};
use crate::api::names;
use crate::model::{Claim, Name, Volume};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    ProviderId(Name),
    NodeName(Name),
    Pool(Name),
    Class(NodeClassRef),
    Namespace(Name),
    /// Pods that have no node and could get one.
    Waiting,
    /// Waiting pods that are nominated for this node.
    NominatedFor(Name),
    Deleting,
    /// Claims that are not initialized yet.
    Starting,
    /// Nodes with Joiner's hold taint.
    Held,
}

pub trait Indexed: Decode {
    fn fields(&self) -> Vec<Field> {
        Vec::new()
    }
}

impl Indexed for PodRecord {
    fn fields(&self) -> Vec<Field> {
        self.node_name
            .clone()
            .map(Field::NodeName)
            .into_iter()
            .chain(self.is_waiting().then_some(Field::Waiting))
            .chain(self.nominated_node.clone().filter(|_| self.is_waiting()).map(Field::NominatedFor))
            .collect()
    }
}

impl Indexed for NodeRecord {
    fn fields(&self) -> Vec<Field> {
        let held = self.has_taint(names::HOLD_TAINT).then_some(Field::Held);
        self.provider_id.clone().map(Field::ProviderId).into_iter().chain(held).collect()
    }
}

impl Indexed for NodeClaim {
    fn fields(&self) -> Vec<Field> {
        let fields = [
            self.provider_id().cloned().map(Field::ProviderId),
            self.pool_name().map(|pool| Field::Pool(pool.into())),
            Some(Field::Class(self.spec.node_class_ref.clone())),
            self.is_deleting().then_some(Field::Deleting),
            (!self.is_deleting() && !self.is(conditions::INITIALIZED)).then_some(Field::Starting),
        ];
        fields.into_iter().flatten().collect()
    }
}

impl Indexed for NodePool {
    fn fields(&self) -> Vec<Field> {
        vec![Field::Class(self.class_ref().clone())]
    }
}

impl Indexed for VolumeAttachment {
    fn fields(&self) -> Vec<Field> {
        vec![Field::NodeName(self.node_name.clone())]
    }
}

impl Indexed for DisruptionBudget {
    fn fields(&self) -> Vec<Field> {
        vec![Field::Namespace(self.namespace.clone())]
    }
}

impl Indexed for NodeClass {}
impl Indexed for Workload {}
impl Indexed for Namespace {}
impl Indexed for LimitRange {}
impl Indexed for RuntimeClass {}
impl Indexed for Claim {}
impl Indexed for Volume {}
impl Indexed for StorageClassRecord {}
impl Indexed for CsiNode {}
