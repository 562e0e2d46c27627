//! The pods for which each ProvisioningRequest wants room, or has booked it.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

use super::resource_claims::ClaimResolver;
use super::stand_ins::{self, MOST_STAND_INS};
use crate::api::custom::conditions::{BOOKING_EXPIRED, ConditionStatus, FAILED, PROVISIONED};
use crate::api::custom::{ProvisioningClass, ProvisioningRequest};
use crate::api::names;
use crate::decide::decider::Decider;
use crate::model::{Gang, Name, ObjectKey, PendingPod, Pod, StandIn, after};
use crate::state::Field;

const BOOKING: Duration = Duration::from_mins(10);
const LONGEST_WAIT: Duration = Duration::from_hours(7 * 24);
/// The entry of `provisioningClassDetails` that has the domain of its nodes.
pub const TOPOLOGY_VALUE: &str = "topologyValue";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestStage {
    Open,
    /// It was not met in time.
    Overdue,
    Booked,
    BookingOver,
}

pub struct Request {
    pub key: ObjectKey,
    pub object: Arc<ProvisioningRequest>,
    pub class: ProvisioningClass,
    pub stage: RequestStage,
    /// Or why they cannot be made.
    pub pods: Result<Vec<PendingPod>, String>,
}

pub fn created(request: &ProvisioningRequest, now: Timestamp) -> Timestamp {
    request.metadata.creation_timestamp.as_ref().map_or(now, |time| time.0)
}

/// `None` for a request that is another autoscaler's, or of which all has been said.
pub fn stage(request: &ProvisioningRequest, now: Timestamp) -> Option<RequestStage> {
    if request.class().is_none() || request.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let since = |kind: &str| {
        let condition = request.status.as_ref()?.conditions.get(kind)?;
        (condition.status == ConditionStatus::True).then_some(condition.last_transition_time)
    };
    let patience = request.parameter("ValidUntilSeconds").and_then(|text| text.parse().ok()).map(Duration::from_secs);
    Some(match since(PROVISIONED) {
        _ if since(FAILED).or(since(BOOKING_EXPIRED)).is_some() => return None,
        Some(start) if now < after(start, BOOKING) => RequestStage::Booked,
        Some(_) => RequestStage::BookingOver,
        None if now < after(created(request, now), patience.unwrap_or(LONGEST_WAIT)) => RequestStage::Open,
        None => RequestStage::Overdue,
    })
}

pub fn topology_key(request: &ProvisioningRequest) -> Option<Name> {
    let annotated = || Some(request.metadata.annotations.as_ref()?.get(names::TOPOLOGY_KEY)?.as_str());
    request.parameter("topologyKey").or_else(annotated).map(Name::from)
}

pub fn all(decider: Decider<'_>, resolver: &mut ClaimResolver<'_>) -> Vec<Request> {
    let requests = decider.state.provisioning_requests.all_keyed().into_iter().filter_map(|(key, object)| {
        let (class, stage) = (object.class()?, stage(&object, decider.now)?);
        let mut request = Request { key, object, class, stage, pods: Ok(Vec::new()) };
        request.pods = match stage {
            RequestStage::Open => pods(decider, resolver, &request, StandIn::Requested),
            RequestStage::Booked => pods(decider, resolver, &request, StandIn::Booked),
            RequestStage::Overdue | RequestStage::BookingOver => request.pods,
        };
        Some(request)
    });
    requests.collect()
}

fn pods(
    decider: Decider<'_>,
    resolver: &mut ClaimResolver<'_>,
    request: &Request,
    sort: StandIn,
) -> Result<Vec<PendingPod>, String> {
    let Request { key, object, class, .. } = request;
    let counts = object.spec.pod_sets.iter().map(|set| u64::try_from(set.count).unwrap_or(0));
    if !(1..=MOST_STAND_INS).contains(&counts.clone().sum()) {
        return Err(format!("spec.podSets: must come to between 1 and {MOST_STAND_INS} pods"));
    }
    let mut pods: Vec<Arc<Pod>> = Vec::new();
    for ((at, set), count) in object.spec.pod_sets.iter().enumerate().zip(counts) {
        let name = &set.pod_template_ref.name;
        let template = decider.state.pod_templates.get(&ObjectKey::new(key.namespace.clone(), name.clone()));
        let pattern = template.ok_or_else(|| format!("there is no PodTemplate {name}"));
        let pattern = pattern.and_then(|template| stand_ins::pattern(decider, resolver, key, &template));
        let pattern = pattern.map_err(|problem| format!("spec.podSets[{at}].podTemplateRef: {problem}"))?;
        let first = pods.len() as u64;
        pods.extend((first..first + count).map(|number| stand_ins::copy(&pattern, sort, number)));
    }
    if sort == StandIn::Booked {
        give_way(&mut pods, decider.state.pods.by(&Field::Request(key.clone())).iter().map(|record| &*record.pod));
    }
    let gang = Arc::new(Gang {
        name: format!("ProvisioningRequest {key}").into(),
        needed: if sort == StandIn::Booked { 0 } else { pods.len() },
        topology_key: topology_key(object),
        domain: object
            .status
            .as_ref()
            .and_then(|status| Some(status.provisioning_class_details.get(TOPOLOGY_VALUE)?.as_str().into())),
        created: created(object, decider.now),
        paused_until: None,
    });
    let may_buy = *class == ProvisioningClass::AtomicScaleUp;
    Ok(pods.into_iter().map(|pod| PendingPod { may_buy, gang: Some(gang.clone()), ..pod.into() }).collect())
}

/// Each real pod takes the place of a stand-in, if possible of one that is as large.
fn give_way<'p>(stand_ins: &mut Vec<Arc<Pod>>, real: impl Iterator<Item = &'p Pod>) {
    let mut sizes = real.map(|pod| &*pod.requests).counts();
    stand_ins.retain(|pod| sizes.get_mut(&*pod.requests).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
    stand_ins.drain(..stand_ins.len().min(sizes.values().sum()));
}
