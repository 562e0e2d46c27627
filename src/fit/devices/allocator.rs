//! The search for devices on one node. It goes depth first over all of a pod's claims, and takes the first solution.

use std::sync::Arc;

use super::grant::{self, DeviceHost, Grant, PoolId};
use super::problem::DeviceProblem;
use crate::model::{Amounts, DeviceClaimSpec, DevicePool, DeviceRequest, PooledDevice, Quantity};

/// The API's limit for one claim.
const MOST_DEVICES: usize = 32;
/// The scheduler gives up on a node after 10 seconds. Counting steps keeps plans repeatable.
const MOST_STEPS: usize = 20_000;

struct Slot<'a> {
    pool: (PoolId, &'a DevicePool),
    index: usize,
    entry: &'a PooledDevice,
    /// Where its pool starts in the allocator's counters.
    first_counter: usize,
    /// Whether an earlier claim has all of it.
    is_taken: bool,
    shares: u32,
    consumed: Amounts,
}

#[derive(Clone, Copy)]
struct Step<'a> {
    claim: usize,
    index: usize,
    request: &'a DeviceRequest,
}

struct Choice<'a> {
    step: Step<'a>,
    slot: usize,
    share: Option<Amounts>,
}

pub struct Failure<'a> {
    pub claim: usize,
    pub request: &'a DeviceRequest,
    pub problem: DeviceProblem,
}

pub struct Allocator<'a> {
    claims: Vec<&'a DeviceClaimSpec>,
    slots: Vec<Slot<'a>>,
    /// What is left of each.
    counters: Vec<Quantity>,
    /// For each request for all devices, how many that is.
    all_counts: Vec<(&'a DeviceRequest, usize)>,
    chosen: Vec<Choice<'a>>,
    steps: usize,
    furthest: Option<Step<'a>>,
}

impl<'a> Step<'a> {
    fn fails(self, problem: DeviceProblem) -> Failure<'a> {
        Failure { claim: self.claim, request: self.request, problem }
    }
}

impl<'a> Allocator<'a> {
    pub fn new<'g>(
        device_host: DeviceHost<'a>,
        shared: &'a [Arc<DevicePool>],
        in_use: impl Iterator<Item = &'g Grant>,
    ) -> Self {
        let (mut slots, mut counters, mut starts) = (Vec::new(), Vec::new(), Vec::new());
        for pool in grant::pools(&device_host.devices.pools, shared) {
            starts.push((slots.len(), counters.len()));
            let reached = pool.1.devices.iter().enumerate().filter(|(_, entry)| device_host.reaches(entry));
            slots.extend(reached.map(|(index, entry)| Slot {
                pool,
                index,
                entry,
                first_counter: counters.len(),
                is_taken: false,
                shares: 0,
                consumed: Amounts::from_elem(Quantity::ZERO, entry.device.capacity.len()),
            }));
            counters.extend(pool.1.counters.iter().map(|counter| counter.amount));
        }
        let (claims, all_counts, chosen, steps, furthest) = Default::default();
        let mut own = Self { claims, slots, counters, all_counts, chosen, steps, furthest };
        for grant in in_use {
            let (number, pool) = match grant.pool {
                PoolId::Local(at) => (at, &device_host.devices.pools[at]),
                PoolId::Shared(at) => (device_host.devices.pools.len() + at, &shared[at]),
            };
            let (first_slot, first_counter) = starts[number];
            let is_before = |slot: &Slot<'_>| slot.pool.0 == grant.pool && slot.index < grant.device;
            let at = first_slot + own.slots[first_slot..].partition_point(is_before);
            if own.slots.get(at).is_some_and(|slot| (slot.pool.0, slot.index) == (grant.pool, grant.device)) {
                own.slots[at].is_taken |= grant.share.is_none();
                own.book(at, grant.share.as_ref(), true);
            } else {
                // A partition that another node has can draw on the counters of one that this node reaches.
                for (counter, amount) in &pool.devices[grant.device].draws {
                    own.counters[first_counter + counter] = own.counters[first_counter + counter] - *amount;
                }
            }
        }
        own
    }

    /// The devices of each claim. Those for admin access take nothing from later claims, and are left out.
    pub fn allocate(mut self, claims: Vec<&'a DeviceClaimSpec>) -> Result<Vec<Vec<Grant>>, Failure<'a>> {
        self.claims = claims;
        self.prepare()?;
        if !self.request(0, 0)?
            && let Some(step) = self.furthest
        {
            return Err(step.fails(self.diagnose(step)));
        }
        let mut grants = vec![Vec::new(); self.claims.len()];
        for Choice { step, slot, share } in self.chosen.into_iter().filter(|choice| !choice.step.request.is_admin) {
            grants[step.claim].push(Grant { pool: self.slots[slot].pool.0, device: self.slots[slot].index, share });
        }
        Ok(grants)
    }

    /// Finds the errors that the scheduler finds before it searches.
    fn prepare(&mut self) -> Result<(), Failure<'a>> {
        for claim in 0..self.claims.len() {
            let mut least = 0;
            for (index, alternatives) in self.claims[claim].requests.iter().enumerate() {
                for request in alternatives {
                    let step = Step { claim, index, request };
                    let is_flawed =
                        |pool: &&DevicePool| !pool.is_valid || (!pool.is_complete && request.count.is_none());
                    if let Some(pool) = self.slots.iter().map(|slot| slot.pool.1).find(is_flawed) {
                        return Err(step.fails(DeviceProblem::Pool(pool.name.clone())));
                    }
                    if request.count.is_none() {
                        let suited = (0..self.slots.len()).filter_map(|at| self.amounts(step, at).transpose());
                        self.all_counts.push((request, suited.collect::<Result<Vec<_>, _>>()?.len()));
                    }
                }
                let Some(request) = alternatives.iter().min_by_key(|request| self.count(request)) else { continue };
                least += self.count(request);
                if least > MOST_DEVICES {
                    return Err(Step { claim, index, request }.fails(DeviceProblem::TooMany));
                }
            }
        }
        Ok(())
    }

    fn count(&self, request: &DeviceRequest) -> usize {
        let of_all =
            || self.all_counts.iter().find(|(own, _)| std::ptr::eq(*own, request)).map_or(0, |(_, count)| *count);
        request.count.map_or_else(of_all, |count| count as usize)
    }

    /// Whether this request and all after it can be met.
    fn request(&mut self, claim: usize, index: usize) -> Result<bool, Failure<'a>> {
        let Some(&spec) = self.claims.get(claim) else { return Ok(true) };
        let Some(alternatives) = spec.requests.get(index) else { return self.request(claim + 1, 0) };
        let so_far = self.chosen.iter().filter(|choice| choice.step.claim == claim).count();
        for request in alternatives {
            let (step, count) = (Step { claim, index, request }, self.count(request));
            if self.furthest.is_none_or(|furthest| (furthest.claim, furthest.index) < (claim, index)) {
                self.furthest = Some(step);
            }
            if count > 0
                && so_far + count <= MOST_DEVICES
                && self.has_enough(step, count)?
                && self.devices(step, count, 0)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Spares the search every subset of too few devices. A selector's error counts only where the search would meet it.
    fn has_enough(&self, step: Step<'a>, count: usize) -> Result<bool, Failure<'a>> {
        if count == 1 || step.request.count.is_none() {
            return Ok(true);
        }
        let free = (0..self.slots.len()).filter(|at| !self.is_busy(step, *at));
        let suited: Vec<_> = free.filter_map(|at| self.amounts(step, at).transpose()).take(count).collect();
        if suited.len() == count {
            Ok(true)
        } else {
            suited.into_iter().try_for_each(|each| each.map(drop)).map(|()| false)
        }
    }

    /// Chooses `left` more devices for the step, among the slots from `first` on.
    fn devices(&mut self, step: Step<'a>, left: usize, first: usize) -> Result<bool, Failure<'a>> {
        if left == 0 {
            return self.request(step.claim, step.index + 1);
        }
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(step.fails(DeviceProblem::TooHard));
        }
        let wants_all = step.request.count.is_none();
        for at in first..self.slots.len() {
            let is_busy = self.is_busy(step, at);
            let Some(amounts) = (if is_busy && !wants_all { None } else { self.amounts(step, at)? }) else { continue };
            if !is_busy && self.has_counters(at) && self.repelling_taint(step, at).is_none() {
                if self.meets_constraints(step, at) {
                    let share = self.slots[at].entry.device.is_shareable.then_some(amounts);
                    self.book(at, share.as_ref(), true);
                    self.chosen.push(Choice { step, slot: at, share: share.clone() });
                    if self.devices(step, left - 1, at + 1)? {
                        return Ok(true);
                    }
                    self.chosen.pop();
                    self.book(at, share.as_ref(), false);
                } else if wants_all {
                    return Err(step.fails(DeviceProblem::AllUnlike));
                }
            }
            if wants_all {
                break;
            }
        }
        Ok(false)
    }

    fn is_busy(&self, step: Step<'_>, at: usize) -> bool {
        let mut holders = self.chosen.iter().filter(|choice| choice.slot == at && choice.share.is_none());
        match step.request.is_admin {
            true => holders.any(|choice| choice.step.claim == step.claim),
            false => self.slots[at].is_taken || holders.next().is_some(),
        }
    }

    /// What the request would take of the device. `None` if it does not match, or has not that much left.
    fn amounts(&self, step: Step<'a>, at: usize) -> Result<Option<Amounts>, Failure<'a>> {
        let Slot { entry: PooledDevice { device, .. }, consumed, .. } = &self.slots[at];
        match step.request.first_unmet(device) {
            Some((index, Some(error))) => {
                let (text, device) = (step.request.selectors[index].text.clone(), device.name.clone());
                Err(step.fails(DeviceProblem::SelectorFails { text, device, error }))
            }
            Some(_) => Ok(None),
            None => Ok(device.amounts_for(&step.request.capacity).filter(|amounts| {
                itertools::izip!(amounts, consumed, device.capacity.values())
                    .all(|(new, old, all)| *new + *old <= all.value)
            })),
        }
    }

    /// Only the first share of a device draws on the counters.
    fn has_counters(&self, at: usize) -> bool {
        let Slot { entry, first_counter, shares, .. } = &self.slots[at];
        *shares > 0 || entry.draws.iter().all(|(counter, amount)| *amount <= self.counters[first_counter + counter])
    }

    fn repelling_taint(&self, step: Step<'_>, at: usize) -> Option<&'a crate::model::Taint> {
        self.slots[at].entry.taints.iter().find(|taint| taint.repels(&step.request.tolerations))
    }

    fn meets_constraints(&self, step: Step<'_>, at: usize) -> bool {
        let constraints = self.claims[step.claim].constraints.iter();
        constraints.filter(|constraint| constraint.is_about(&step.request.name)).all(|constraint| {
            let value = |slot: usize| self.slots[slot].entry.device.attributes.get(&constraint.attribute);
            let mut others = (self.chosen.iter())
                .filter(|other| other.step.claim == step.claim && constraint.is_about(&other.step.request.name));
            value(at).is_some() && others.all(|other| (value(other.slot) == value(at)) != constraint.is_distinct)
        })
    }

    /// Takes a device or a share of it, or gives that back.
    fn book(&mut self, at: usize, share: Option<&Amounts>, takes: bool) {
        let slot = &mut self.slots[at];
        let signed = |amount: Quantity| if takes { amount } else { Quantity::ZERO - amount };
        let earlier = slot.shares;
        if let Some(share) = share {
            slot.shares = if takes { earlier + 1 } else { earlier - 1 };
            slot.consumed.iter_mut().zip(share).for_each(|(sum, amount)| *sum = *sum + signed(*amount));
        }
        if earlier.min(slot.shares) == 0 {
            for (counter, amount) in &slot.entry.draws {
                let left = &mut self.counters[slot.first_counter + counter];
                *left = *left - signed(*amount);
            }
        }
    }

    /// Why the request at which the search got stuck cannot be met.
    fn diagnose(&self, step: Step<'a>) -> DeviceProblem {
        let flaw = |at: usize| {
            let device = &self.slots[at].entry.device;
            match step.request.first_unmet(device) {
                Some((index, _)) => {
                    Some(DeviceProblem::Unmatched { index, text: step.request.selectors[index].text.clone() })
                }
                None if device.amounts_for(&step.request.capacity).is_none() => Some(DeviceProblem::Capacity),
                None => self.repelling_taint(step, at).map(|taint| DeviceProblem::Taint(taint.to_string().into())),
            }
        };
        let matching: Vec<usize> = (0..self.slots.len()).filter(|at| flaw(*at).is_none()).collect();
        let is_free = |at: &&usize| {
            !self.is_busy(step, **at) && self.has_counters(**at) && matches!(self.amounts(step, **at), Ok(Some(_)))
        };
        let (free, wanted) = (matching.iter().filter(is_free).count(), self.count(step.request));
        match matching.is_empty() {
            true => (0..self.slots.len()).filter_map(flaw).max().unwrap_or(DeviceProblem::NoDevices),
            false if free < wanted => DeviceProblem::TooFew { free, wanted },
            false => DeviceProblem::Together,
        }
    }
}
