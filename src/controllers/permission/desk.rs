//! Asks on behalf of the claims' reconciler, so that a slow engine holds up none of its workers.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::channel::mpsc;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::{Permit, Request};
use crate::api::custom::NodeClaim;
use crate::controllers::Context;
use crate::controllers::support::offers::Offer;
use crate::controllers::support::queue::Queue;
use crate::controllers::support::vetoes::BACKOFF;
use crate::model::ObjectKey;
use crate::policy::{Engine, Objection};

const CONCURRENT_CLAIMS: usize = 32;
/// Pods wait while the engine fails, so it is asked again sooner than after a denial.
const FAILURE_BACKOFF: RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_mins(1);

pub enum Answer<'t> {
    /// The claim is woken when there is one.
    Awaited,
    Granted(Offer<'t>, Permit),
    /// With the time until the question may be asked again.
    Refused(Objection, Duration),
}

enum Stage {
    Idle,
    Asking,
    Granted(Permit),
    Refused(Objection, Instant),
}

struct File {
    /// As it was when the question was put.
    claim: Arc<NodeClaim>,
    stage: Stage,
    pause: Duration,
}

pub struct Desk {
    pub engine: Engine,
    /// By the claim's UID.
    files: Mutex<HashMap<Option<String>, File>>,
    sender: mpsc::UnboundedSender<Request>,
    receiver: Mutex<Option<mpsc::UnboundedReceiver<Request>>>,
}

impl Desk {
    pub fn new(engine: Engine) -> Self {
        let (sender, receiver) = mpsc::unbounded();
        Self { engine, files: Mutex::default(), sender, receiver: Mutex::new(Some(receiver)) }
    }

    /// `offers` are those that the request gives.
    pub fn ask<'t>(&self, request: Request, offers: &[Offer<'t>]) -> Answer<'t> {
        let (claim, mut files) = (&request.claim, self.files.lock());
        let new = || File { claim: claim.clone(), stage: Stage::Idle, pause: Duration::ZERO };
        let file = files.entry(claim.uid()).or_insert_with(new);
        let is_edited = file.claim.labels() != claim.labels() || file.claim.annotations() != claim.annotations();
        match &file.stage {
            Stage::Asking => return Answer::Awaited,
            Stage::Granted(permit) if !is_edited => {
                if let Some(offer) = offers.iter().find(|offer| permit.is_for(offer)) {
                    return Answer::Granted(*offer, permit.clone());
                }
            }
            Stage::Refused(objection, until) if !is_edited && Instant::now() < *until => {
                return Answer::Refused(objection.clone(), *until - Instant::now());
            }
            _ => {}
        }
        (file.claim, file.stage) = (claim.clone(), Stage::Asking);
        // This fails only during shutdown, when the loop is gone.
        self.sender.unbounded_send(request).ok();
        Answer::Awaited
    }

    pub fn forget(&self, claim: &NodeClaim) {
        self.files.lock().remove(&claim.uid());
    }

    fn file(&self, claim: &NodeClaim, outcome: Option<Result<Permit, Objection>>) {
        let mut files = self.files.lock();
        let Some(file) = files.get_mut(&claim.uid()) else { return };
        file.stage = match outcome {
            None => Stage::Idle,
            Some(Ok(permit)) => Stage::Granted(permit),
            Some(Err(objection)) => {
                let pauses = if matches!(objection, Objection::Denied(_)) { BACKOFF } else { FAILURE_BACKOFF };
                file.pause = (file.pause * 2).clamp(*pauses.start(), *pauses.end());
                Stage::Refused(objection, Instant::now() + file.pause)
            }
        };
    }
}

pub async fn serve(cx: Arc<Context>, claims: Queue<ObjectKey>) {
    let requests = cx.desk.as_ref().and_then(|desk| desk.receiver.lock().take());
    let (Some(desk), Some(asker), Some(requests)) = (&cx.desk, cx.asker(), requests) else {
        return std::future::pending().await;
    };
    let answer = async |request: Request| {
        let start = Instant::now();
        let outcome = asker.inquire(&request).await;
        outcome.iter().for_each(|outcome| report(&cx, &request.claim, outcome, start.elapsed()));
        desk.file(&request.claim, outcome);
        claims.add(ObjectKey::global(request.claim.name()));
    };
    requests.for_each_concurrent(CONCURRENT_CLAIMS, answer).await;
}

fn report(cx: &Context, claim: &NodeClaim, outcome: &Result<Permit, Objection>, took: Duration) {
    let (objection, is_enforced) = match outcome {
        Ok(permit) => (permit.consent.waived.as_ref(), permit.consent.waived.is_none()),
        Err(objection) => (Some(objection), true),
    };
    cx.metrics.policy_asked(objection.map_or("Allowed", Objection::reason), is_enforced, took);
    if let Ok(Permit { passed_over: Some(denial), instance_type, .. }) = outcome {
        cx.events.warning(
            claim,
            denial.reason(),
            format_args!("{instance_type} is launched in place of the first choice, since {denial}"),
        );
    }
    let Some(objection) = objection else { return };
    tracing::warn!(nodeclaim = claim.name(), %objection, is_enforced, "the policy stands against a launch");
    if !is_enforced {
        return cx.events.warning(claim, "PolicyWaived", format_args!("It is launched although {objection}"));
    }
    let message = format!("The NodeClaim {} is not launched, since {objection}", claim.name());
    cx.events.warning(claim, objection.reason(), &message);
    let pods = claim.planned().unwrap_or_default();
    let waiting = pods.pod_keys().filter_map(|pod| cx.state.pods.get(&pod)).filter(|pod| pod.is_waiting());
    waiting.for_each(|pod| cx.events.warning(&*pod, objection.reason(), &message));
}
