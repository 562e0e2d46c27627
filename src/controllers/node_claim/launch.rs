//! Buys the machine: the cheapest offering first, and the next if that is sold out.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::json;

use super::{Flow, Pass, delete};
use crate::api::custom::conditions::{self, Verdict};
use crate::api::custom::validate;
use crate::api::names;
use crate::controllers::permission::{Answer, Request};
use crate::controllers::support::offers::{self, Offer};
use crate::controllers::support::queue::Failure;
use crate::controllers::support::readiness::{self, UsableClass};
use crate::controllers::support::{overlays, stocks, usage};
use crate::model::{InstanceType, Resources, keys};
use crate::policy::Objection;
use crate::provider::{Machine, Order, ProviderError};

/// After this many sold-out offerings, other claims get their turn.
const TRIES_PER_PASS: usize = 20;
const PENDING_POLL: Duration = Duration::from_secs(1);
/// The reason of a launch that has no deadline but its provider's.
pub const MACHINE_PENDING: &str = "MachinePending";
const RETRY_SHORTAGE: Duration = Duration::from_secs(15);

pub async fn run(pass: &mut Pass<'_>) -> Result<Flow, Failure> {
    if pass.is(conditions::LAUNCHED) {
        return Ok(Flow::Continue);
    }
    let (cx, claim) = (pass.cx, pass.claim.clone());
    if claim.provider_id().is_some() {
        pass.set(conditions::LAUNCHED, Verdict::True);
        return Ok(Flow::Continue);
    }
    if let Err(invalid) = validate(&claim.spec) {
        pass.set(conditions::LAUNCHED, Verdict::unknown("NodeClaimValidationFailed", invalid));
        return Ok(Flow::Continue);
    }
    let UsableClass { class, instance_types } =
        match readiness::class(&cx.state, &cx.inventory, &claim.spec.node_class_ref) {
            Ok(usable) => usable,
            Err(problem) => {
                let message = format!("spec.nodeClassRef: {problem}");
                return give_up(pass, "nodeclass_not_ready", problem.reason(), &message).await;
            }
        };

    let mut turn = None;
    let mut is_under_way =
        pass.status.conditions.get(conditions::LAUNCHED).is_some_and(|each| each.reason == MACHINE_PENDING);
    for _ in 0..TRIES_PER_PASS {
        let stated = cx.inventory.instance_types(&claim.spec.node_class_ref, &class).unwrap_or(instance_types.clone());
        let instance_types = overlays::apply(&cx.state, &cx.inventory, &claim.model_labels(), stated.clone());
        let instance_types = stocks::deduct(&cx.state, &claim.spec.node_class_ref, instance_types, Some(claim.name()));
        let headroom = headroom(pass, &instance_types);
        let is_adoption = claim.annotation(names::ADOPTS).is_some();
        // A launch that is under way may itself have used up what was left, and only its provider can tell.
        let is_used_up = is_under_way && offers::ranked(&claim, &instance_types, &headroom).is_err();
        let instance_types = if is_used_up { offers::as_if_plentiful(&instance_types) } else { instance_types };
        let offers = match is_adoption {
            true => offers::for_adoption(&claim, &instance_types).map(|offer| vec![offer]),
            false => offers::ranked(&claim, &instance_types, &headroom),
        };
        let offers = match offers {
            Ok(offers) => offers,
            Err(shortage) => {
                pass.wake_in(RETRY_SHORTAGE);
                return give_up(pass, "insufficient_capacity", "InsufficientCapacityError", &shortage.to_string())
                    .await;
            }
        };
        let request =
            || Request { claim: claim.clone(), instance_types: instance_types.clone(), headroom: headroom.clone() };
        let (offer, annotations) =
            match cx.desk.as_ref().filter(|_| !is_adoption).map(|desk| desk.ask(request(), &offers)) {
                None => (offers[0], BTreeMap::new()),
                Some(Answer::Granted(offer, permit)) => (offer, permit.consent.annotations),
                Some(Answer::Awaited) => return Ok(Flow::Continue),
                Some(Answer::Refused(objection, pause)) => return hold_back(pass, &objection, pause).await,
            };
        if pass.status.conditions.get(conditions::LAUNCHED).is_some_and(|each| Objection::is_reason(&each.reason)) {
            // The time that the policy took does not count against the launch.
            pass.status.conditions.remove(conditions::LAUNCHED);
            pass.set(conditions::LAUNCHED, Verdict::awaiting());
        }
        let is_scarce = offer.offering.stock.is_some() || (!offer.is_planned && !headroom.is_empty());
        if is_scarce && turn.is_none() {
            // Two claims must not both take the last of a limit, so this one looks again once it has the lock.
            turn = Some(cx.unplanned_launch.lock().await);
            continue;
        }
        let order =
            Order { claim: &claim, class: &class, instance_type: offer.instance_type, offering: offer.offering };
        match cx.call(pass.provider, "Create", pass.provider.launch(order)).await {
            Ok(mut machine) => {
                machine.annotations.extend(overlay_marks(offer, &stated).chain(annotations));
                return record(pass, offer, &instance_types, machine).await;
            }
            Err(ProviderError::Pending(what)) => {
                pass.set(conditions::LAUNCHED, Verdict::unknown(MACHINE_PENDING, what));
                pass.wake_in(PENDING_POLL);
                return Ok(Flow::Continue);
            }
            Err(gone @ ProviderError::NotFound) if is_adoption => {
                return give_up(pass, "garbage_collected", "MachineNotFound", &gone.to_string()).await;
            }
            Err(ProviderError::NoCapacity(why)) => {
                is_under_way = false;
                let message = format!(
                    "{} is sold out in {} ({}): {why}",
                    offer.instance_type.name,
                    offer.instance_type.label(offer.offering, keys::ZONE).map_or("its zone", |zone| zone),
                    offer.offering.capacity_type()
                );
                tracing::info!(nodeclaim = claim.name(), "{message}");
                cx.events.warning(&*claim, "InsufficientCapacityError", message);
                cx.inventory.mark_sold_out(&claim.spec.node_class_ref, offer.instance_type, offer.offering);
            }
            Err(ProviderError::ClassNotReady(why)) => {
                pass.wake_in(RETRY_SHORTAGE);
                return give_up(pass, "nodeclass_not_ready", "NodeClassNotReady", &why).await;
            }
            Err(error) => {
                // A machine that is being made stays so, whatever one call says.
                let reason = if is_under_way { MACHINE_PENDING } else { "LaunchFailed" };
                pass.set(conditions::LAUNCHED, Verdict::unknown(reason, &error));
                return Err(error.into());
            }
        }
    }
    pass.wake_in(Duration::ZERO);
    Ok(Flow::Continue)
}

/// `stated` are the types before overlays.
fn overlay_marks(offer: Offer<'_>, stated: &[InstanceType]) -> impl Iterator<Item = (String, String)> {
    let plain = stated.iter().find(|known| known.name == offer.instance_type.name);
    let is_repriced = plain
        .is_some_and(|plain| plain.offerings_of(&offer.offering.labels).all(|own| own.price != offer.offering.price));
    let is_resized = plain.is_some_and(|plain| plain.capacity != offer.instance_type.capacity);
    let marks = [(names::PRICE_OVERLAY_APPLIED, is_repriced), (names::CAPACITY_OVERLAY_APPLIED, is_resized)];
    marks.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| (key.to_owned(), "true".to_owned()))
}

/// What the limits of the claim's pool leave for it.
fn headroom(pass: &Pass<'_>, instance_types: &[InstanceType]) -> Resources {
    let state = &pass.cx.state;
    let Some(pool) =
        pass.claim.pool_name().and_then(|name| state.pools.named(name)).filter(|pool| !pool.spec.limits.is_empty())
    else {
        return Resources::default();
    };
    pool.headroom(&usage::of_pool(state, pool.name(), instance_types, Some(pass.claim.name()))).unwrap_or_default()
}

/// A planned claim goes, so that its pods are planned again. One that a user wrote stays, and says what it waits for.
async fn give_up(
    pass: &mut Pass<'_>,
    metric_reason: &'static str,
    reason: &str,
    message: &str,
) -> Result<Flow, Failure> {
    pass.cx.events.warning(&*pass.claim, reason, message);
    if [names::PLAN, names::ADOPTS].iter().any(|key| pass.claim.annotation(key).is_some()) {
        delete(pass.cx, &pass.claim, metric_reason, message).await?;
        return Ok(Flow::Stop);
    }
    pass.set(conditions::LAUNCHED, Verdict::unknown(reason, message));
    Ok(Flow::Continue)
}

/// A planned claim that is denied goes, so that other offerings and pools are tried. Any other waits.
async fn hold_back(pass: &mut Pass<'_>, objection: &Objection, pause: Duration) -> Result<Flow, Failure> {
    pass.set(conditions::LAUNCHED, Verdict::unknown(objection.reason(), objection));
    if matches!(objection, Objection::Denied(_)) && pass.claim.annotation(names::PLAN).is_some() {
        pass.save().await?;
        delete(pass.cx, &pass.claim, "policy_denied", &objection.to_string()).await?;
        return Ok(Flow::Stop);
    }
    pass.wake_in(pause);
    Ok(Flow::Continue)
}

/// The labels go first: after a crash between the two writes, they lead the next attempt to the same offering.
async fn record(
    pass: &mut Pass<'_>,
    offer: Offer<'_>,
    instance_types: &[InstanceType],
    machine: Machine,
) -> Result<Flow, Failure> {
    let mut labels = offers::made_up_labels(&pass.claim, instance_types);
    labels.extend(&machine.labels);
    let labels = labels.filtered(|key| pass.claim.label(key).is_none());
    let mut annotations = machine.annotations;
    annotations.insert(names::PRICE.to_owned(), machine.price.as_f64().to_string());
    pass.patch_metadata(json!({"labels": labels.iter().collect::<BTreeMap<_, _>>(), "annotations": annotations}))
        .await?;

    tracing::info!(
        nodeclaim = pass.claim.name(),
        provider_id = &*machine.provider_id,
        instance_type = &*offer.instance_type.name,
        zone = machine.labels.get(keys::ZONE),
        capacity_type = offer.offering.capacity_type(),
        price_per_hour = machine.price.as_f64(),
        "launched a machine"
    );
    pass.status.provider_id = Some(machine.provider_id);
    pass.status.image_id = machine.image_id;
    pass.status.capacity = (&machine.capacity).into();
    pass.status.allocatable = (&machine.allocatable).into();
    pass.set(conditions::LAUNCHED, Verdict::True);
    pass.set(conditions::REGISTERED, Verdict::unknown("NodeNotFound", "the machine has no Node yet"));
    pass.save().await?;
    Ok(Flow::Continue)
}
