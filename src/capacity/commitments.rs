//! The commitments that are declared or discovered, and why some are not in force.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::inventory::Inventory;
use crate::api::Invalid;
use crate::api::custom::Commitment;
use crate::model;
use crate::state::State;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Exclusion {
    #[error(transparent)]
    Invalid(Invalid),
    #[error("it starts at {0:.0}")]
    NotStarted(Timestamp),
    #[error("it ended at {0:.0}")]
    Expired(Timestamp),
    #[error("it applies to no node, and to no on-demand offering of any NodePool")]
    MatchesNothing,
}

impl Exclusion {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Invalid(_) => "Invalid",
            Self::NotStarted(_) => "NotStarted",
            Self::Expired(_) => "Expired",
            Self::MatchesNothing => "MatchesNothing",
        }
    }
}

pub struct KnownCommitment {
    pub object: Arc<Commitment>,
    pub model: Result<model::Commitment, Exclusion>,
    /// Whether it was discovered and has no share, so that this cluster counts on all that it sees unused.
    pub lacks_share: bool,
}

impl KnownCommitment {
    /// By name. What discovery has read is newer than its copy in the cluster, but for a share that a user has set there.
    pub fn all(state: &State, inventory: &Inventory, now: Timestamp) -> Vec<Self> {
        let named = |object: Arc<Commitment>| (object.name().to_owned(), object);
        let mut objects: BTreeMap<String, Arc<Commitment>> = state.commitments.all().into_iter().map(named).collect();
        for (name, mut read) in inventory.discovery().into_iter().flat_map(|found| found.commitments).map(named) {
            match objects.get(&name) {
                Some(declared) if !declared.is_discovered() => continue,
                Some(copy) if copy.spec.share.is_some() => {
                    Arc::make_mut(&mut read).spec.share.clone_from(&copy.spec.share)
                }
                _ => {}
            }
            objects.insert(name, read);
        }
        objects.into_values().map(|object| Self::new(object, inventory.pricing.commitment_share, now)).collect()
    }

    fn new(object: Arc<Commitment>, default_share: Option<f64>, now: Timestamp) -> Self {
        let default_share = if object.is_discovered() { default_share } else { None };
        let model = object.to_model(default_share).map_err(Exclusion::Invalid);
        let model = model.and_then(|model| match (object.spec.start, object.spec.end) {
            (Some(start), _) if now < start => Err(Exclusion::NotStarted(start)),
            (_, Some(end)) if end <= now => Err(Exclusion::Expired(end)),
            _ => Ok(model),
        });
        let lacks_share = object.is_discovered() && object.spec.share.is_none() && default_share.is_none();
        Self { object, model, lacks_share }
    }
}
