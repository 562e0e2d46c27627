//! Why nothing is bought for a pod.

use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;

use super::batch::Member;
use super::draft::Draft;
use super::market::{Limit, OfferingClass};
use crate::fit::{DeviceProblem, Refusal};
use crate::model::{DeviceClaim, MinValues, Name, PodRules, Quantity, ResourceName, Resources, keys};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The refusal holds on every node.
    Anywhere(Refusal),
    /// The pod had a place until nodes were added for other pods.
    Displaced(Refusal),
    /// The snapshot forbids buying for the pod.
    Withheld,
    /// The pod's gang cannot be placed as a whole.
    Gang(Name, GangObstacle),
    /// What stands in the way in each pool. The list is empty if there is no pool.
    Pools(Vec<PoolObstacle>),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GangObstacle {
    #[error("needs {needed} more pods, and only {pending} exist")]
    Incomplete { needed: usize, pending: usize },
    #[error("needs one value of {0} for all its nodes, and no node or NodePool has that label")]
    NoDomain(Name),
    #[error("needs nodes for {needed} pods, and only {possible} can have one: {cause}")]
    TooFew { needed: usize, possible: usize, cause: Arc<Obstacle> },
    #[error("could get only part of its machines, which were given back; it is tried again at {0:.0}")]
    Paused(Timestamp),
    #[error("waits behind other gangs")]
    Queued,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolObstacle {
    pub pool: Name,
    pub cause: Cause,
    pub sold_out: usize,
}

/// Why a pool buys nothing for a pod. The causes are listed in the order in which they are checked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("no available offering meets the pool's requirements")]
    NoOfferings,
    #[error("{0}")]
    Node(Refusal),
    #[error("no instance type has room for the DaemonSets, which request {0}")]
    Daemons(Resources),
    #[error("it requests {requested} of {resource}, and no instance type has more than {most} beside the DaemonSets")]
    TooLarge { resource: ResourceName, requested: Quantity, most: Quantity },
    #[error("no one instance type holds {0} and its volumes beside the DaemonSets")]
    Shape(Resources),
    #[error("on the instance types that hold it, {0}")]
    Devices(Refusal),
    #[error("{0}")]
    Neighbours(Refusal),
    #[error("{0}")]
    Policy(Name),
    #[error("{0}")]
    Limit(Limit),
    #[error("the instance types that hold it offer fewer than {} values of {} (minValues)", .0.count, .0.key)]
    MinValues(MinValues),
    #[error("a further node would block the spread of pods of a higher priority, so it waits until those run")]
    Outranked,
    #[error("a further node would block the spread of other waiting pods, so it waits until those run")]
    BlocksSpread,
}

impl Cause {
    /// The name of the rule, which is stable and fit for a JSON field.
    pub fn rule(&self) -> &'static str {
        match self {
            Self::NoOfferings => "Requirements",
            Self::Node(refusal) | Self::Devices(refusal) | Self::Neighbours(refusal) => refusal.rule(),
            Self::Daemons(_) | Self::TooLarge { .. } | Self::Shape(_) => "Resources",
            Self::Policy(_) => "Policy",
            Self::Limit(Limit::OfPool(_)) => "Limits",
            Self::Limit(Limit::Stock(_)) => "Stock",
            Self::MinValues(_) => "MinValues",
            Self::Outranked => "Priority",
            Self::BlocksSpread => "TopologySpread",
        }
    }

    /// How far the pod got. The class where it got furthest is the one worth reporting.
    fn progress(&self) -> (u8, Quantity) {
        let stage = match self {
            Self::NoOfferings => 0,
            Self::Node(Refusal::Taint(_) | Refusal::NodeLabel { .. } | Refusal::NodeName) => 1,
            Self::Node(_) => 2,
            Self::Daemons(_) => 3,
            Self::TooLarge { most, .. } => return (4, *most),
            Self::Shape(_) => 5,
            Self::Devices(refusal) => {
                return (
                    5,
                    Quantity::from_whole(1 + i64::from(device_problem(refusal) > Some(&DeviceProblem::NoDevices))),
                );
            }
            Self::Neighbours(_) => 6,
            Self::Policy(_) => 7,
            Self::Limit(_) => 8,
            Self::MinValues(_) => 9,
            Self::Outranked => 11,
            Self::BlocksSpread => 10,
        };
        (stage, Quantity::ZERO)
    }
}

impl Obstacle {
    /// The name of the rule that the pod got furthest with, which is stable and fit for a label.
    pub fn rule(&self) -> &'static str {
        match self {
            Self::Anywhere(refusal) | Self::Displaced(refusal) => refusal.rule(),
            Self::Withheld => "BuyingPaused",
            Self::Gang(..) => "Gang",
            Self::Pools(pools) => pools
                .iter()
                .map(|pool| &pool.cause)
                .max_by_key(|cause| cause.progress())
                .map_or("NoNodePool", Cause::rule),
        }
    }

    /// Whether another plan for the same batch might place the pod.
    pub(super) fn is_contention(&self) -> bool {
        match self {
            Self::Anywhere(_) | Self::Withheld | Self::Gang(..) => false,
            Self::Displaced(_) => true,
            Self::Pools(pools) => pools.iter().any(|pool| {
                matches!(
                    pool.cause,
                    Cause::Neighbours(_)
                        | Cause::Limit(_)
                        | Cause::MinValues(_)
                        | Cause::Outranked
                        | Cause::BlocksSpread
                )
            }),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Anywhere(refusal) => write!(f, "{refusal}"),
            Self::Displaced(refusal) => write!(f, "beside the nodes planned for other pods, {refusal}"),
            Self::Withheld => f.write_str("no node has room, and buying for it is paused"),
            Self::Gang(name, obstacle) => write!(f, "its gang, the {name}, {obstacle}"),
            Self::Pools(pools) if pools.is_empty() => f.write_str("no NodePool is ready"),
            Self::Pools(pools) => write!(f, "{}", pools.iter().format("; ")),
        }
    }
}

impl fmt::Display for PoolObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NodePool {}: {}", self.pool, self.cause)?;
        if self.sold_out > 0 {
            write!(f, " (sold-out offerings: {})", self.sold_out)?;
        }
        Ok(())
    }
}

pub(super) fn find(draft: &mut Draft<'_>, member: Member) -> Obstacle {
    let (market, pools) = (draft.market, &draft.batch.snapshot.pools);
    let rules = &draft.batch.snapshot.pending[member.1].pod.rules;
    let in_pool = |pool: &crate::model::Pool| {
        let classes = market.classes.iter().positions(|class| class.pool.name == pool.name);
        let causes = classes.filter_map(|class| {
            Some(match cause(draft, member, class)? {
                own @ Cause::Node(Refusal::NodeLabel { .. }) => {
                    nearest_miss(rules, &market.classes[class]).unwrap_or((own, usize::MAX))
                }
                other => (other, usize::MAX),
            })
        });
        let nearest = causes.rev().max_by_key(|(cause, unmet)| (cause.progress(), Reverse(*unmet)));
        let cause = nearest.map_or(Cause::NoOfferings, |(cause, _)| cause);
        let offerings = pool.instance_types.iter().flat_map(|instance_type| &instance_type.offerings);
        PoolObstacle { pool: pool.name.clone(), cause, sold_out: offerings.filter(|o| !o.available).count() }
    };
    Obstacle::Pools(pools.iter().map(in_pool).collect())
}

/// The refusal of the class's node that lacks the fewest labels, and how many it lacks.
/// A label that other nodes of the pool have is not what keeps the pod out.
fn nearest_miss(rules: &PodRules, class: &OfferingClass<'_>) -> Option<(Cause, usize)> {
    let choices = class.sizes.iter().flat_map(|size| &size.offerings);
    let misses = choices.cartesian_product(&rules.nodes.0).filter_map(|(choice, term)| {
        let (instance_type, offering) = choice.resolve(class.pool);
        let of_any_node = |key: &str| match key {
            keys::HOSTNAME | keys::REGISTERED | keys::INITIALIZED => class.host.node.labels.value(key),
            _ => None,
        };
        let value = |key: &str| {
            instance_type.label(offering, keys::canonical(key)).or(class.labels.value(key)).or_else(|| of_any_node(key))
        };
        let mut unmet = term.labels.iter().filter(|(key, wanted)| !wanted.admits(value(key).map(|value| &**value)));
        let (key, wanted) = unmet.next()?;
        Some((1 + unmet.count(), key, wanted, value(key)))
    });
    let (count, key, wanted, found) =
        misses.take_while_inclusive(|(count, ..)| *count > 1).min_by_key(|(count, ..)| *count)?;
    Some((Cause::Node(Refusal::NodeLabel { key: key.clone(), wanted: wanted.clone(), found: found.cloned() }), count))
}

fn device_problem(refusal: &Refusal) -> Option<&DeviceProblem> {
    if let Refusal::Devices(refusal) = refusal { Some(&refusal.problem) } else { None }
}

fn cause(draft: &mut Draft<'_>, member: Member, index: usize) -> Option<Cause> {
    let (market, pod) = (draft.market, draft.batch.applicant(member));
    let class = &market.classes[index];
    if let Err(refusal) = draft.cluster.check_node(pod, &class.host) {
        return Some(Cause::Node(refusal));
    }
    if class.sizes.is_empty() {
        return Some(Cause::Daemons(class.host.requested.clone()));
    }
    let claims: &[&[DeviceClaim]] = &[&pod.profile.rules.devices];
    let [plain, need] =
        [&[], claims[0]].map(|claims| market.dimensions.need(pod.requests, claims, pod.volumes.disks.iter()));
    let mut holding = class.sizes.iter().filter(|size| !size.bin.is_covered && size.bin.room.holds(&plain));
    let Some(smallest) = holding.clone().find(|size| market.check_devices(size, claims).is_ok()) else {
        let refusals = holding.by_ref().filter_map(|size| market.check_devices(size, claims).err());
        if let Some(refusal) = refusals.max_by(|a, b| device_problem(a).cmp(&device_problem(b))) {
            return Some(Cause::Devices(refusal));
        }
        let too_large = pod.requests.iter().find_map(|(resource, requested)| {
            let allocatable = |choice| market.instance_type(index, choice).allocatable.get(resource);
            let most = class.sizes.iter().map(|size| allocatable(size.choice) - size.daemons.get(resource)).max()?;
            (requested > most).then(|| Cause::TooLarge { resource: resource.clone(), requested, most })
        });
        return Some(too_large.unwrap_or_else(|| Cause::Shape(pod.requests.clone())));
    };
    if let Err(refusal) = draft.check_new_node(member, index) {
        return Some(Cause::Neighbours(refusal));
    }
    if let Some(veto) = class.veto(smallest, &draft.batch.snapshot.pending[member.1].pod.key) {
        return Some(Cause::Policy(veto.clone()));
    }
    if market.cheapest_holding(class, (&need, claims), &draft.headroom).is_none() {
        return Some(Cause::Limit(market.limited[draft.headroom.exceeded_by(&smallest.bin.usage)?].clone()));
    }
    let classes = draft.equivalent_classes(index, [member.0].into_iter());
    let unmet = market.unmet_min_values(&classes, &need).cloned().map(Cause::MinValues);
    unmet.or_else(|| match highest_blocked_spread(draft, class) {
        Some(priority) if priority <= draft.batch.groups[member.0].priority => Some(Cause::BlocksSpread),
        blocked => (blocked.is_some() || draft.closed.contains(index)).then_some(Cause::Outranked),
    })
}

/// The highest priority among the placed pods whose spread would count a node of the class as a further domain.
fn highest_blocked_spread(draft: &Draft<'_>, class: &OfferingClass<'_>) -> Option<i32> {
    let blocked = draft.batch.groups.iter().filter(|group| {
        let mut spreads = group.profile.spread.iter();
        spreads.any(|rule| draft.cluster.topology().would_add_domain(rule.counter, &class.host.location))
            && group.members.iter().any(|pod| draft.is_placed(*pod))
    });
    blocked.map(|group| group.priority).max()
}
