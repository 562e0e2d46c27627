//! The pending pods, sorted into groups that no rule can tell apart.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::market::{ClassSet, Market};
use super::pod_volumes::PodVolumes;
use super::vector::Vector;
use crate::fit::{Applicant, Cluster, KeyId, Location, Profile, Refusal, Rulebook, Volumes};
use crate::model::{DeviceClaim, Disk, Labels, Name, Pod, PodRules, Pool, PreferencePolicy, Resources, Snapshot};

/// An index into the snapshot's pending pods.
pub type PodId = usize;

#[derive(Debug)]
pub struct Group {
    pub profile: Rc<Profile>,
    pub requests: Arc<Resources>,
    pub need: Vector,
    /// Where a node could be bought for one of these pods, leaving aside the rules between pods.
    pub classes: ClassSet,
    /// The topology keys, other than the hostname, in which it matters where these pods go.
    pub domain_keys: Vec<KeyId>,
    pub members: Vec<PodId>,
    pub priority: i32,
    pub hint: Option<Hint>,
    /// What `classes` would be without the hint. These classes count as spread domains before they have a node.
    pub potential_classes: ClassSet,
    pub potential_locations: Rc<[Location]>,
}

/// The value of each of a group's domain keys.
pub type Domains = Vec<Option<Name>>;

/// How a second attempt treats a pod, after the first has left pods waiting that need not wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    In(Domains),
    /// The pod is placed after all others, so that it cannot take their domains.
    Last,
    /// The pod is placed before all others, on a new node with a pod that it follows.
    WithLeader,
    /// The pod is in no group, so that the others are planned as if it were not there.
    LeftOut,
}

pub type Hints = FxHashMap<PodId, Hint>;

/// Which of a pod's preferences are given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GivenUp {
    /// Those about sharing a node, which are the dear ones.
    OfHost,
    All,
}

impl Group {
    pub fn claims(&self) -> &[DeviceClaim] {
        &self.profile.rules.devices
    }

    pub fn domains_at(&self, location: &Location) -> Domains {
        self.domain_keys.iter().map(|key| location.domain(*key).cloned()).collect()
    }

    pub fn hint_allows(&self, location: &Location) -> bool {
        !matches!(&self.hint, Some(Hint::In(domains)) if *domains != self.domains_at(location))
    }
}

#[derive(Debug)]
pub struct Batch<'a> {
    pub snapshot: &'a Snapshot,
    pub rulebook: &'a Rulebook<'a>,
    /// The groups of the largest pods come first.
    pub groups: Vec<Group>,
    /// Each pod's group, or `None` for a pod whose volumes keep it off every node.
    group_of: Vec<Option<usize>>,
    volumes: &'a PodVolumes,
    no_volumes: Volumes,
}

/// Gives pods that every selector treats alike one profile.
struct Profiles<'a, 'g> {
    rulebook: &'a Rulebook<'a>,
    given_up: &'g dyn Fn(&Pod) -> Option<GivenUp>,
    by_address: FxHashMap<(*const PodRules, *const Labels, &'a Name), Rc<Profile>>,
    by_value: FxHashMap<(*const PodRules, Labels, &'a Name), Rc<Profile>>,
}

impl<'a> Profiles<'a, '_> {
    fn of(&mut self, pod: &'a Pod) -> Rc<Profile> {
        let (rules, namespace) = (Arc::as_ptr(&pod.rules), &pod.key.namespace);
        let profile = self.by_address.entry((rules, Arc::as_ptr(&pod.labels), namespace)).or_insert_with(|| {
            let selected = pod.labels.filtered(|key| self.rulebook.is_selected(key));
            let new = || {
                let given_up = (self.given_up)(pod);
                let policy =
                    if given_up == Some(GivenUp::All) { PreferencePolicy::Ignore } else { PreferencePolicy::Respect };
                let mut profile = Profile::new(pod, self.rulebook, policy);
                if given_up == Some(GivenUp::OfHost) {
                    profile
                        .wishes
                        .retain(|wish| wish.counter().is_none_or(|id| self.rulebook.key_of(id) != Rulebook::HOST));
                }
                Rc::new(profile)
            };
            self.by_value.entry((rules, selected, namespace)).or_insert_with(new).clone()
        });
        profile.clone()
    }
}

impl<'a> Batch<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        rulebook: &'a Rulebook<'a>,
        cluster: &Cluster<'_>,
        market: &Market<'_>,
        volumes: &'a PodVolumes,
        given_up: &dyn Fn(&Pod) -> Option<GivenUp>,
        hints: &Hints,
    ) -> Self {
        let no_volumes = Volumes::default();
        let disk_users = volumes.iter().flatten().flatten().flat_map(|volumes| &volumes.disks).counts();
        let mut profiles =
            Profiles { rulebook, given_up, by_address: Default::default(), by_value: Default::default() };
        let mut shared_locations: FxHashMap<ClassSet, Rc<[Location]>> = FxHashMap::default();
        let mut replicas_of = FxHashMap::default();
        let mut index_of = FxHashMap::default();
        let mut groups: Vec<Group> = Vec::new();

        for (id, (pending, resolved)) in snapshot.pending.iter().zip(volumes).enumerate() {
            let (Ok(resolved), false) = (resolved, hints.get(&id) == Some(&Hint::LeftOut)) else { continue };
            let (profile, requests) = (profiles.of(&pending.pod), &pending.pod.requests);
            let (priority, hint) = (pending.pod.priority, hints.get(&id));
            let is_barred = |pool: &Pool| pool.vetoes.pods.contains_key(&pending.pod.key);
            let mut find_group = |volumes: &Volumes| {
                // A disk that pods share takes one slot between them, so only `fit` can count it.
                let own_disks = volumes.disks.iter().filter(|disk: &&Disk| disk_users.get(disk) == Some(&1));
                let need = market.dimensions.need(requests, &profile.rules.devices, own_disks);
                let pod = Applicant { profile: &profile, requests, volumes, potential_locations: &[] };
                let classes = market.classes_where(|class| {
                    pending.may_buy
                        && !class.is_denied
                        && !is_barred(class.pool)
                        && cluster.check_node(pod, &class.host).is_ok()
                        && market
                            .cheapest_holding(class, (&need, &[&profile.rules.devices]), &market.headroom)
                            .is_some()
                });
                let key = (Rc::as_ptr(&profile), requests, need.clone(), classes.clone(), priority, hint);
                *index_of.entry(key).or_insert_with(|| {
                    let locations =
                        || classes.ones().map(|class| market.classes[class].host.location.clone()).collect();
                    let keys = profile.counters().map(|counter| rulebook.key_of(counter));
                    let mut group = Group {
                        profile: profile.clone(),
                        requests: requests.clone(),
                        need,
                        domain_keys: keys.filter(|key| *key != Rulebook::HOST).sorted().dedup().collect(),
                        potential_locations: shared_locations.entry(classes.clone()).or_insert_with(locations).clone(),
                        potential_classes: classes.clone(),
                        classes,
                        members: Vec::new(),
                        priority,
                        hint: hint.cloned(),
                    };
                    if hint.is_some() {
                        group.classes &= market.classes_where(|class| group.hint_allows(&class.host.location));
                    }
                    groups.push(group);
                    groups.len() - 1
                })
            };
            let group = match resolved {
                Some(volumes) => find_group(volumes),
                None => {
                    let barred = snapshot.pools.iter().positions(is_barred).collect_vec();
                    let key = (Rc::as_ptr(&profile), Arc::as_ptr(requests), pending.may_buy, barred, priority, hint);
                    *replicas_of.entry(key).or_insert_with(|| find_group(&no_volumes))
                }
            };
            groups[group].members.push(id);
        }

        // Extended resources come last in a vector and are the scarcest, so they decide first.
        groups.sort_by_cached_key(|group| {
            let extended = group.need.0.iter().skip(market.dimensions.first_extended()).any(|need| *need > 0);
            Reverse((extended, group.need.clone()))
        });
        let mut group_of = vec![None; snapshot.pending.len()];
        for (index, group) in groups.iter().enumerate() {
            group.members.iter().for_each(|pod| group_of[*pod] = Some(index));
        }
        Self { snapshot, rulebook, groups, group_of, volumes, no_volumes }
    }

    pub fn group_of(&self, pod: PodId) -> Option<usize> {
        self.group_of[pod]
    }

    pub fn volume_refusal(&self, pod: PodId) -> Option<&Refusal> {
        self.volumes[pod].as_ref().err().map(|refusal| &**refusal)
    }

    pub fn has_volumes(&self, pod: PodId) -> bool {
        !matches!(self.volumes[pod], Ok(None))
    }

    /// The pod as the scheduler sees it, which knows only the spread domains that have a node.
    pub fn applicant(&self, (group, pod): Member) -> Applicant<'_> {
        let group = &self.groups[group];
        let volumes = self.volumes[pod].as_ref().ok().and_then(Option::as_deref).unwrap_or(&self.no_volumes);
        Applicant { profile: &group.profile, requests: &group.requests, volumes, potential_locations: &[] }
    }
}

/// A pod with the index of its group.
pub type Member = (usize, PodId);
