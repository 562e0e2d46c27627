//! Gives each claim exactly one instance, although claims share CreateFleet calls and replies get lost.
//!
//! Each call has a random token, which is written on its claims before the call is sent. A claim that has a token
//! joins no other call until the outcome of that one is known. EC2 launches at most once for a token, so the call can
//! be repeated to learn its outcome. Failing that, its instances are found by a tag that holds the token.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use joiner_aws::{self as aws, Filter, FleetFailure, FleetReply, FleetRequest, Instance, Market};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::api::custom::fingerprint;
use crate::model::Name;
use crate::provider::ec2::cloud::batcher::Batcher;
use crate::provider::ec2::cloud::identity::{InstanceRef, LAUNCH_TAG};
use crate::provider::ec2::cloud::instances::{LONGEST_LAG, has_ended};
use crate::provider::ec2::cloud::metrics::Metrics;

const LARGEST_FLEET: usize = 500;
/// A call of which some instances are listed is taken to have launched no others after this long.
const LISTING_PATIENCE: Duration = Duration::from_mins(2);
/// All the claims of a call ask for its outcome, and share the answer for this long.
const RECOVERY_PAUSE: Duration = Duration::from_secs(1);
const REMEMBERED_FOR: Duration = Duration::from_hours(1);

pub type Token = String;

#[derive(Clone, Debug)]
pub enum Outcome {
    Launched(Arc<Instance>),
    /// The claim has no instance and will get none from this call.
    Nothing,
    /// Like `Nothing`, with the reason.
    Refused(aws::Error),
    /// The claim may have an instance. With what stands in the way of knowing.
    Unknown(String),
}

/// What is known of one token.
struct Call {
    /// What was sent, for as long as sending it again may tell the outcome.
    repeatable: Option<(FleetRequest, u32)>,
    /// Whether an earlier process made the call, or was about to, and this one has not yet tried the token.
    is_inherited: bool,
    is_of_this_process: bool,
    /// Whether `instances` is all that the call launched.
    is_settled: bool,
    instances: Vec<Arc<Instance>>,
    /// How many instances the call has, if a reply has told so and they are yet to be listed.
    awaited: Option<usize>,
    error: Option<aws::Error>,
    last_sent: Instant,
    last_recovery: Option<Instant>,
}

impl Call {
    fn inherited() -> Self {
        Self {
            repeatable: None,
            is_inherited: true,
            is_of_this_process: false,
            is_settled: false,
            instances: Vec::new(),
            awaited: None,
            error: None,
            last_sent: Instant::now(),
            last_recovery: None,
        }
    }
}

struct Member {
    token: oneshot::Sender<Token>,
    is_recorded: oneshot::Receiver<()>,
}

type SharedCall = Arc<tokio::sync::Mutex<Call>>;
/// Hears of each reply once, with its request.
type FailureListener = Box<dyn Fn(&FleetRequest, &[FleetFailure]) + Send + Sync>;

/// What the claims have on record.
pub trait Records: Send + Sync {
    fn has_provider_id(&self, provider_id: &Name) -> bool;
    /// By instance ID, the UID of each claim that has an instance's labels and not yet its providerID.
    fn half_written(&self) -> HashMap<String, Name>;
}

pub struct Fleets {
    aws: Arc<dyn aws::Instances>,
    records: Arc<dyn Records>,
    on_failures: FailureListener,
    batcher: Batcher<Arc<FleetRequest>, Member, Arc<[FleetFailure]>>,
    calls: Mutex<HashMap<Token, (SharedCall, Instant)>>,
    /// By the claim's UID. It covers the time until the providerID is on record.
    assigned: Mutex<HashMap<Name, (Arc<Instance>, Instant)>>,
}

impl Fleets {
    pub fn new(
        aws: Arc<dyn aws::Instances>,
        metrics: &Metrics,
        records: Arc<dyn Records>,
        on_failures: impl Fn(&FleetRequest, &[FleetFailure]) + Send + Sync + 'static,
    ) -> Self {
        Self {
            aws,
            records,
            on_failures: Box::new(on_failures),
            batcher: Batcher::new(LARGEST_FLEET, metrics.batches("create_fleet")),
            calls: Mutex::default(),
            assigned: Mutex::default(),
        }
    }

    /// For a claim that has no token, or whose token came to nothing. `record` writes the new token on the claim.
    pub async fn launch<E, F: Future<Output = Result<(), E>>>(
        self: &Arc<Self>,
        claim_uid: &Name,
        request: FleetRequest,
        record: impl FnOnce(Token) -> F,
    ) -> Result<(Outcome, Arc<[FleetFailure]>), E> {
        let ((token_sender, token), (confirm, is_recorded)) = (oneshot::channel::<Token>(), oneshot::channel());
        let (fleets, request) = (self.clone(), Arc::new(request));
        let member = Member { token: token_sender, is_recorded };
        let called = self.batcher.submit(request.clone(), member, move |members| {
            let (fleets, request) = (fleets.clone(), request.clone());
            async move { fleets.call_for(&request, members).await }
        });
        let recorded = async {
            let Ok(token) = token.await else { return Ok(None) };
            record(token.clone()).await?;
            confirm.send(()).ok();
            Ok(Some(token))
        };
        let (failures, token) = tokio::join!(called, recorded);
        let outcome = match token? {
            Some(token) => self.outcome(claim_uid, &token, Recovery::ListOnly).await,
            None => Outcome::Nothing,
        };
        Ok((outcome, failures.unwrap_or_default()))
    }

    async fn call_for(&self, request: &FleetRequest, members: Vec<Member>) -> Vec<Arc<[FleetFailure]>> {
        let (token, size) = (format!("{:032x}", rand::random::<u128>()), members.len());
        let call = self.call(&token);
        // Whoever asks for the outcome waits here until the reply is in.
        let mut call = call.lock().await;
        let confirmations = members.into_iter().map(|member| {
            member.token.send(token.clone()).ok();
            member.is_recorded
        });
        let count = join_all(confirmations).await.iter().flatten().count() as u32;
        (call.is_inherited, call.is_of_this_process, call.is_settled) = (false, true, true);
        let failures = match count {
            0 => Vec::new(),
            _ => self.send(&token, &mut call, request.clone(), count).await,
        };
        call.last_recovery = Some(Instant::now());
        vec![failures.into(); size]
    }

    /// `call.is_settled` says on entry that the token is known to be unused.
    async fn send(&self, token: &str, call: &mut Call, request: FleetRequest, count: u32) -> Vec<FleetFailure> {
        let mut tagged = request.clone();
        // EC2 may take a request that differs only in its zones for a new one. The digest makes it differ in more.
        tagged.tags.insert(LAUNCH_TAG.into(), format!("{token}.{}", fingerprint(&json!(request))));
        let was_unused = std::mem::replace(&mut call.is_settled, false);
        let (earlier, now) = (call.last_sent, Instant::now());
        (call.repeatable, call.last_sent) = (Some((request, count)), now);
        match self.aws.create_fleet(&tagged, count, token).await {
            Ok(reply) => {
                (self.on_failures)(&tagged, &reply.failures);
                (call.repeatable, call.error) = (None, None);
                if call.is_of_this_process || reply.instances.is_empty() {
                    (call.instances, call.is_settled) = (instances_of(&tagged, &reply), true);
                } else {
                    // The reply may be an old one, whose instance another claim has had and ended. A listing tells.
                    call.awaited = Some(reply.instances.len());
                }
                reply.failures
            }
            Err(error) => {
                call.is_settled = was_unused && !error.may_have_happened;
                call.last_sent = if error.may_have_happened { Instant::now() } else { earlier };
                if call.is_settled || !error.is_transient() {
                    call.repeatable = None;
                }
                call.error = Some(error);
                Vec::new()
            }
        }
    }

    /// What has become of a claim that has this token on record.
    pub async fn outcome(&self, claim_uid: &Name, token: &str, recovery: Recovery<'_>) -> Outcome {
        if let Some((instance, _)) = self.assigned.lock().get(claim_uid) {
            return Outcome::Launched(instance.clone());
        }
        let call = self.call(token);
        let mut call = call.lock().await;
        if let Some(instance) = self.assign(claim_uid, &call) {
            return Outcome::Launched(instance);
        }
        if !call.is_settled && call.last_recovery.is_none_or(|last| last.elapsed() >= RECOVERY_PAUSE) {
            self.recover(token, &mut call, recovery).await;
            call.last_recovery = Some(Instant::now());
        }
        match (self.assign(claim_uid, &call), call.is_settled, &call.error) {
            (Some(instance), ..) => Outcome::Launched(instance),
            (None, true, Some(error)) => Outcome::Refused(error.clone()),
            (None, true, None) => Outcome::Nothing,
            (None, false, Some(error)) if error.is_transient() => Outcome::Unknown(error.to_string()),
            (None, false, _) => Outcome::Unknown("EC2 does not list the instances of an earlier call yet".into()),
        }
    }

    async fn recover(&self, token: &str, call: &mut Call, recovery: Recovery<'_>) {
        let asked = Instant::now();
        match self.aws.instances(&[Filter::tag(LAUNCH_TAG, &format!("{token}.*"))]).await {
            Ok(mut listed) => {
                listed.retain(|instance| token_of(instance) == Some(token));
                call.is_inherited &= listed.is_empty();
                let patience = if listed.is_empty() { LONGEST_LAG } else { LISTING_PATIENCE };
                let is_complete = call.awaited.is_some_and(|awaited| listed.len() >= awaited);
                call.instances = listed.into_iter().filter(|instance| !has_ended(instance)).map(Arc::new).collect();
                let can_ask_again = call.repeatable.is_some() && matches!(recovery, Recovery::MayLaunch(_));
                if is_complete || (asked >= call.last_sent + patience && !can_ask_again) {
                    (call.is_settled, call.repeatable, call.error) = (true, None, None);
                    return;
                }
            }
            Err(error) => {
                call.error = Some(error);
                return;
            }
        }
        let Recovery::MayLaunch(request) = recovery else { return };
        // If the earlier process never sent its call, this launches. If it did, EC2 repeats its reply or refuses.
        let trial = if call.is_inherited { request.map(|request| (request.clone(), 1)) } else { None };
        if let Some((request, count)) = call.repeatable.take().or(trial) {
            call.is_inherited = false;
            self.send(token, call, request, count).await;
        }
    }

    fn assign(&self, claim_uid: &Name, call: &Call) -> Option<Arc<Instance>> {
        let (owners, mut assigned) = (self.records.half_written(), self.assigned.lock());
        let is_own = |instance: &&Arc<Instance>| owners.get(&instance.id) == Some(claim_uid);
        let is_free = |instance: &&Arc<Instance>| {
            !self.records.has_provider_id(&InstanceRef::of(instance).provider_id())
                && !owners.contains_key(&instance.id)
                && assigned.values().all(|(taken, _)| taken.id != instance.id)
        };
        // A claim whose instance has ended launches anew, and then only what its labels allow.
        let is_labelled = !call.is_of_this_process && owners.values().any(|owner| owner == claim_uid);
        let instance =
            call.instances.iter().find(|each| if is_labelled { is_own(each) } else { is_free(each) })?.clone();
        assigned.insert(claim_uid.clone(), (instance.clone(), Instant::now()));
        Some(instance)
    }

    fn call(&self, token: &str) -> SharedCall {
        let mut calls = self.calls.lock();
        let (call, last_used) =
            calls.entry(token.to_owned()).or_insert_with(|| (Arc::new(Call::inherited().into()), Instant::now()));
        *last_used = Instant::now();
        call.clone()
    }

    /// Whether this instance was handed to a claim lately.
    pub fn assigned_within(&self, id: &str, period: Duration) -> bool {
        self.assigned.lock().values().any(|(instance, since)| instance.id == id && since.elapsed() < period)
    }

    /// What is forgotten is found again as after a restart.
    pub fn forget_old(&self) {
        self.calls.lock().retain(|_, (_, last_used)| last_used.elapsed() < REMEMBERED_FOR);
        self.assigned.lock().retain(|_, (_, since)| since.elapsed() < REMEMBERED_FOR);
    }
}

/// How the outcome of a call may be found out.
#[derive(Clone, Copy)]
pub enum Recovery<'a> {
    ListOnly,
    /// Also by sending the call. If it is not remembered, the claim's present request stands in for it.
    MayLaunch(Option<&'a FleetRequest>),
}

pub fn token_of(instance: &Instance) -> Option<&str> {
    Some(instance.tags.get(LAUNCH_TAG)?.split_once('.')?.0)
}

fn instances_of(request: &FleetRequest, reply: &FleetReply) -> Vec<Arc<Instance>> {
    let instance = |launched: &aws::FleetInstance| {
        let pool = request.pools.iter().find(|pool| {
            pool.instance_type == launched.instance_type
                && launched.subnet_id.as_ref().is_none_or(|id| *id == pool.subnet_id)
                && launched.zone.as_ref().is_none_or(|zone| *zone == pool.zone)
        });
        Arc::new(Instance {
            id: launched.id.clone(),
            instance_type: launched.instance_type.clone(),
            zone: pool.map(|pool| &pool.zone).or(launched.zone.as_ref()).cloned().unwrap_or_default(),
            image_id: pool.map(|pool| pool.image_id.clone()).unwrap_or_default(),
            subnet_id: pool.map(|pool| pool.subnet_id.clone()),
            is_spot: request.market == Market::Spot,
            reservation_id: request.reservation_id.clone(),
            partition: request.partition,
            launched: jiff::Timestamp::now(),
            tags: request.tags.clone(),
            ..Instance::default()
        })
    };
    reply.instances.iter().map(instance).collect()
}

#[cfg(test)]
mod tests;
