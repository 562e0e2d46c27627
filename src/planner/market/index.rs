//! The offering classes of all pools, with the limits on buying from them.

use itertools::Itertools;

use super::covers::{self, Covers};
use super::dimensions::Dimensions;
use super::min_values::meets_min_values;
use super::offering_class::{self, ClassBuilder, ClassSet, OfferingClass, OfferingId, RelevantLabels, Size};
use super::open_labels;
use crate::fit::{Cluster, DeviceHost, DeviceState, KeyId, Refusal, Rulebook};
use crate::model::{DeviceClaim, InstanceType, MinValues, Name, Node, Offering, ResourceName, Snapshot};
use crate::planner::packing::Headroom;
use crate::planner::pod_volumes::PodVolumes;
use crate::planner::vector::Vector;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeId {
    pub class: usize,
    index: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("the pool's limit on {0} leaves no room for a node that holds it")]
    OfPool(ResourceName),
    #[error("no machine is left in {0}")]
    Stock(Name),
}

#[derive(Debug)]
pub struct Market<'a> {
    pub dimensions: Dimensions,
    pub classes: Vec<OfferingClass<'a>>,
    /// What the pools' limits leave before anything is bought, and then what the commitments do.
    pub headroom: Headroom,
    /// What is behind each entry of `headroom` but the commitments.
    pub limited: Vec<Limit>,
    strict_min_values: bool,
    /// As they are before the plan.
    devices: DeviceState<'a>,
    /// Whether any pending pod has a claim on devices.
    pub has_claims: bool,
}

impl<'a> Market<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        rulebook: &Rulebook<'_>,
        cluster: &Cluster<'a>,
        volumes: &PodVolumes,
        strict_min_values: bool,
    ) -> Self {
        let dimensions = Dimensions::new(snapshot, volumes);
        let relevant = RelevantLabels::new(snapshot, rulebook, volumes);
        let stocks = offering_class::stocks(snapshot);
        let as_limit = |(id, left): (&&Name, &u32)| (Limit::Stock(Name::clone(id)), i64::from(*left));
        let (mut classes, mut limits) = (Vec::new(), stocks.iter().map(as_limit).collect_vec());
        let first_cover = limits.len() + snapshot.pools.iter().map(|pool| pool.headroom.iter().count()).sum::<usize>();
        let covers = &Covers::new(&snapshot.ledger);
        // Between equals the earlier class wins, and Karpenter prefers the pool whose name sorts later.
        for pool in snapshot.pools.iter().sorted_by_key(|pool| (pool.weight, &pool.name)).rev() {
            let (relevant, dimensions, stocks, first_limit) = (&relevant, &dimensions, &stocks, limits.len());
            let builder =
                ClassBuilder { pool, cluster, relevant, dimensions, stocks, first_limit, covers, first_cover };
            limits.extend(pool.headroom.iter().map(|(name, left)| (Limit::OfPool(name.clone()), name.steps(left))));
            for labels in open_labels::variants(pool, relevant) {
                classes.extend(builder.classes(&labels, classes.len()));
            }
        }
        let (limited, mut left): (_, Vec<i64>) = limits.into_iter().unzip();
        left.resize(first_cover + covers.rows, covers::WHOLE);
        let has_claims = snapshot.pending.iter().any(|pending| !pending.pod.rules.devices.is_empty());
        let (headroom, devices) = (Headroom(left), cluster.devices().clone());
        let mut market = Self { dimensions, classes, headroom, limited, strict_min_values, devices, has_claims };
        for index in 0..market.classes.len() {
            let class = &market.classes[index];
            market.classes[index].siblings = market.classes_where(|other| {
                other.labels == class.labels
                    && other.pool.name == class.pool.name
                    && other.daemon_counters == class.daemon_counters
            });
        }
        market
    }

    pub fn classes_where(&self, mut wanted: impl FnMut(&OfferingClass<'a>) -> bool) -> ClassSet {
        let mut classes = ClassSet::with_capacity(self.classes.len());
        classes.extend(self.classes.iter().positions(&mut wanted));
        classes
    }

    pub fn size(&self, id: SizeId) -> &Size {
        &self.classes[id.class].sizes[id.index]
    }

    pub fn instance_type(&self, class: usize, choice: OfferingId) -> &'a InstanceType {
        choice.resolve(self.classes[class].pool).0
    }

    pub fn offering(&self, class: usize, choice: OfferingId) -> &'a Offering {
        choice.resolve(self.classes[class].pool).1
    }

    pub fn node(&self, class: usize, choice: OfferingId, name: Name) -> Node {
        let class = &self.classes[class];
        offering_class::node(class.pool, &class.labels, choice, name)
    }

    /// Whether a node of this size has the devices for pods with these claims, if they come in this order.
    pub fn check_devices(&self, size: &Size, claims: &[&[DeviceClaim]]) -> Result<(), Refusal> {
        if claims.iter().all(|own| own.is_empty()) {
            return Ok(());
        }
        let class = &self.classes[size.bin.class];
        let device_host = DeviceHost { node: &class.host.node, devices: &size.choice.resolve(class.pool).0.devices };
        let (mut devices, mut holdings) = (self.devices.clone(), size.holdings.clone());
        Ok(claims.iter().try_for_each(|own| devices.put(device_host, &mut holdings, own))?)
    }

    /// `claims` are those of each pod in `load`.
    pub fn cheapest_holding(
        &self,
        class: &OfferingClass<'_>,
        (load, claims): (&Vector, &[&[DeviceClaim]]),
        headroom: &Headroom,
    ) -> Option<SizeId> {
        let holds = |size: &Size| size.bin.room.holds(load) && headroom.allows(&size.bin.usage);
        let index = match claims.iter().all(|own| own.is_empty()) {
            true => class.frontier.iter().copied().find(|index| holds(&class.sizes[*index]))?,
            // A size that another matches in every row can still have the better devices.
            false => class.sizes.iter().position(|size| holds(size) && self.check_devices(size, claims).is_ok())?,
        };
        Some(SizeId { class: class.sizes[index].bin.class, index })
    }

    /// The sizes of a class that count on a commitment.
    pub fn covered(&self, class: usize) -> impl Iterator<Item = SizeId> {
        let sizes = &self.classes[class].sizes;
        self.classes[class]
            .frontier
            .iter()
            .filter(|index| sizes[**index].bin.is_covered)
            .map(move |&index| SizeId { class, index })
    }

    /// The sizes that the packer may fill to the brim.
    pub fn packable(&self, class: usize) -> Vec<SizeId> {
        let sizes = &self.classes[class].sizes;
        let indexes = if self.insists_on_min_values(class) {
            let only_here = self.classes_where(|other| std::ptr::eq(other, &self.classes[class]));
            let flexible = sizes.iter().positions(|size| self.unmet_min_values(&only_here, &size.bin.room).is_none());
            offering_class::frontier(sizes, flexible)
        } else {
            self.classes[class].frontier.clone()
        };
        indexes.into_iter().map(|index| SizeId { class, index }).collect()
    }

    pub fn insists_on_min_values(&self, class: usize) -> bool {
        self.strict_min_values && !self.classes[class].pool.min_values.is_empty()
    }

    /// The first `minValues` that the types which hold `load` in `classes` fall short of. The classes are of one pool.
    pub fn unmet_min_values(&self, classes: &ClassSet, load: &Vector) -> Option<&'a MinValues> {
        let pool = self.classes[classes.minimum()?].pool;
        let sizes =
            || classes.ones().flat_map(|class| &self.classes[class].sizes).filter(|size| size.bin.room.holds(load));
        pool.min_values
            .iter()
            .find(|rule| !meets_min_values(rule, pool, sizes().map(|size| size.choice.resolve(pool).0)))
    }

    pub fn share_domains(&self, a: usize, b: usize, keys: &[KeyId]) -> bool {
        let (a, b) = (&self.classes[a].host.location, &self.classes[b].host.location);
        keys.iter().all(|key| a.domain(*key) == b.domain(*key))
    }
}
