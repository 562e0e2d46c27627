//! What can be bought, arranged so that a pod is judged once for many offerings.

mod dimensions;
mod menu;
mod min_values;
mod open_labels;
mod site;

use fixedbitset::FixedBitSet;
use itertools::Itertools;

pub use self::dimensions::Dimensions;
pub use self::menu::Menu;
pub use self::min_values::meets_min_values;
pub use self::site::{Choice, Site, Size};
use self::site::{Interests, SiteBuilder};
use super::batch::{Group, PodVolumes};
use super::packing::Headroom;
use super::vector::Vector;
use crate::fit::rules::node_affinity;
use crate::fit::{Cluster, KeyId, Rulebook, Wish};
use crate::model::{InstanceType, MinValues, Name, Node, Offering, ResourceName, Snapshot};

/// Indexes into [`Market::sites`].
pub type SiteSet = FixedBitSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeId {
    pub site: usize,
    index: usize,
}

/// The name of a node that is only planned. No real node can have it, so no selector can ask for it.
pub fn placeholder_name(number: impl std::fmt::Display) -> Name {
    format!("<new {number}>").into()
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
    pub sites: Vec<Site<'a>>,
    /// What the pools' limits leave before anything is bought.
    pub headroom: Headroom,
    /// What is behind each entry of `headroom`.
    pub limited: Vec<Limit>,
    strict_min_values: bool,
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
        let interests = Interests::new(snapshot, rulebook, volumes);
        let stocks = site::stocks(snapshot);
        let as_limit = |(id, left): (&&Name, &u32)| (Limit::Stock(Name::clone(id)), i64::from(*left));
        let (mut sites, mut limits) = (Vec::new(), stocks.iter().map(as_limit).collect_vec());
        // Between equals the earlier site wins, and Karpenter prefers the pool whose name sorts later.
        for pool in snapshot.pools.iter().sorted_by_key(|pool| (pool.weight, &pool.name)).rev() {
            let builder = SiteBuilder {
                pool,
                cluster,
                interests: &interests,
                dimensions: &dimensions,
                stocks: &stocks,
                first_limit: limits.len(),
            };
            limits.extend(
                pool.headroom.iter().map(|(resource, left)| (Limit::OfPool(resource.clone()), resource.steps(left))),
            );
            for labels in open_labels::variants(pool, &interests) {
                sites.extend(builder.sites(&labels, sites.len()));
            }
        }
        let (limited, left) = limits.into_iter().unzip();
        let mut market = Self { dimensions, sites, headroom: Headroom(left), limited, strict_min_values };
        for index in 0..market.sites.len() {
            let site = &market.sites[index];
            market.sites[index].siblings = market.sites_where(|other| {
                other.labels == site.labels
                    && other.pool.name == site.pool.name
                    && other.daemon_counters == site.daemon_counters
            });
        }
        market
    }

    pub fn sites_where(&self, mut wanted: impl FnMut(&Site<'a>) -> bool) -> SiteSet {
        let mut sites = SiteSet::with_capacity(self.sites.len());
        sites.extend(self.sites.iter().positions(&mut wanted));
        sites
    }

    pub fn size(&self, id: SizeId) -> &Size {
        &self.sites[id.site].sizes[id.index]
    }

    pub fn instance_type(&self, site: usize, choice: Choice) -> &'a InstanceType {
        choice.resolve(self.sites[site].pool).0
    }

    pub fn offering(&self, site: usize, choice: Choice) -> &'a Offering {
        choice.resolve(self.sites[site].pool).1
    }

    pub fn node(&self, site: usize, choice: Choice, name: Name) -> Node {
        let site = &self.sites[site];
        site::node(site.pool, &site.labels, choice, name)
    }

    pub fn cheapest_holding(&self, site: &Site<'_>, load: &Vector, headroom: &Headroom) -> Option<SizeId> {
        let index = site.frontier.iter().copied().find(|index| {
            let bin = &site.sizes[*index].bin;
            bin.room.holds(load) && headroom.allows(&bin.usage)
        })?;
        Some(SizeId { site: site.sizes[index].bin.site, index })
    }

    /// The sizes that the packer may fill to the brim.
    pub fn packable(&self, site: usize) -> Vec<SizeId> {
        let sizes = &self.sites[site].sizes;
        let indexes = if self.insists_on_min_values(site) {
            let only_here = self.sites_where(|other| std::ptr::eq(other, &self.sites[site]));
            let flexible = sizes.iter().positions(|size| self.unmet_min_values(&only_here, &size.bin.room).is_none());
            site::frontier(sizes, flexible)
        } else {
            self.sites[site].frontier.clone()
        };
        indexes.into_iter().map(|index| SizeId { site, index }).collect()
    }

    pub fn insists_on_min_values(&self, site: usize) -> bool {
        self.strict_min_values && !self.sites[site].pool.min_values.is_empty()
    }

    /// The first `minValues` that the types which hold `load` in `sites` fall short of. The sites are of one pool.
    pub fn unmet_min_values(&self, sites: &SiteSet, load: &Vector) -> Option<&'a MinValues> {
        let pool = self.sites[sites.minimum()?].pool;
        let sizes = || sites.ones().flat_map(|site| &self.sites[site].sizes).filter(|size| size.bin.room.holds(load));
        pool.min_values
            .iter()
            .find(|rule| !meets_min_values(rule, pool, sizes().map(|size| size.choice.resolve(pool).0)))
    }

    pub fn share_domains(&self, a: usize, b: usize, keys: &[KeyId]) -> bool {
        let (a, b) = (&self.sites[a].host.location, &self.sites[b].host.location);
        keys.iter().all(|key| a.domain(*key) == b.domain(*key))
    }

    /// Keeps in `sites` those that suit `group` as well as `site` does.
    pub fn keep_equivalent(&self, sites: &mut SiteSet, site: usize, group: &Group) {
        sites.intersect_with(&group.sites);
        let preferred = |other: usize| {
            group.profile.wishes.iter().all(|wish| {
                let Wish::Nodes(selector) = wish else { return true };
                let admits = |site: usize| node_affinity::admits(selector, &self.sites[site].host.node);
                admits(other) || !admits(site)
            })
        };
        for other in group.sites.ones() {
            if sites.contains(other) && !(self.share_domains(site, other, &group.domain_keys) && preferred(other)) {
                sites.remove(other);
            }
        }
    }
}
