//! Looks up what a pod's claims ask for, so that its rules say it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use crate::api::builtin::{DeviceClass, PodClaim, PodRecord, ResourceClaim};
use crate::decide::decider::Decider;
use crate::model::{
    DeviceClaim, DeviceClaimSpec, DeviceNeed, DeviceRequest, Name, ObjectKey, Pod, PodRules, ResourceName,
};
use crate::state::{Feed, Field, Indexed, State, Store};

/// Every DeviceClass can be asked for as an extended resource of this name and its own.
const IMPLICIT_PREFIX: &str = "deviceclass.resource.kubernetes.io/";

type Spec = Arc<DeviceClaimSpec>;

pub struct ClaimResolver<'s> {
    state: &'s State,
    is_on: bool,
    /// The class behind each extended resource that a class declares, or that a pod has asked for by the class's name.
    pub extended: BTreeMap<ResourceName, Arc<DeviceClass>>,
    /// Each spec with the selectors of its classes, or why it cannot be used.
    completed: HashMap<Spec, Result<Spec, Name>>,
}

/// Why an object is not in its store.
fn lack<R: Indexed>(store: &Store<R>, key: &ObjectKey) -> String {
    let kind = &store.resource().kind;
    match store.problem_of(key) {
        Some(problem) => format!("needs the {kind} {}, which cannot be read: {problem}", key.name),
        None if store.is_absent() => format!("needs a {kind}, and Joiner cannot list those"),
        None => format!("needs the {kind} {}, which does not exist", key.name),
    }
}

impl<'s> ClaimResolver<'s> {
    pub fn new(Decider { state, policies, .. }: Decider<'s>) -> Self {
        let classes = if policies.devices { state.device_classes.all() } else { Vec::new() };
        // Of two classes with one resource name, the newer wins, and then the first by name.
        let classes = classes.into_iter().rev().sorted_by_key(|class| class.created);
        let extended = classes.filter_map(|class| Some((class.extended_resource.clone()?, class))).collect();
        Self { state, is_on: policies.devices, extended, completed: HashMap::new() }
    }

    /// The claim that the entry stands for, if it exists. One that was made for another pod of that name does not count.
    pub fn claim_of(&self, pod: &PodRecord, entry: &PodClaim) -> Option<(ObjectKey, Arc<ResourceClaim>)> {
        let key = pod.sibling(entry.claim.as_ref()?);
        let claim = self.state.resource_claims.get(&key)?;
        (entry.template.is_none() || claim.owner.as_ref() == Some(&pod.uid)).then_some((key, claim))
    }

    /// The pod as the scheduler sees it now.
    pub fn waiting(&mut self, record: &PodRecord) -> Arc<Pod> {
        self.resolve(record, &record.pod, |own, entry| match own.claim_of(record, entry) {
            Some((_, claim)) if claim.is_deleting => Some(DeviceNeed::Unusable("is being deleted".into())),
            Some((key, claim)) => Some(match &claim.allocation {
                Some(allocation) => DeviceNeed::Allocated(allocation.nodes.clone()),
                None => own.unallocated(entry, key, &claim),
            }),
            None => Some(own.yet_to_make(record, entry)),
        })
    }

    /// A pod on a node, with the claims that no scheduler has allocated, as in files and simulations.
    pub fn resident(&mut self, record: &PodRecord) -> Arc<Pod> {
        if record.links.as_ref().is_some_and(|links| links.extended_claim.is_some()) {
            return record.pod.clone();
        }
        self.resolve(record, &record.pod, |own, entry| match own.claim_of(record, entry) {
            Some((key, claim)) => claim.allocation.is_none().then(|| own.unallocated(entry, key, &claim)),
            None => Some(own.yet_to_make(record, entry)),
        })
    }

    /// `successor` with the claims that it will have once all pods have left the node of `record`.
    pub fn successor(&mut self, record: &PodRecord, successor: &Arc<Pod>) -> Arc<Pod> {
        self.resolve(record, successor, |own, entry| Some(own.need_of_successor(record, entry)))
    }

    pub fn need_of_successor(&mut self, record: &PodRecord, entry: &PodClaim) -> DeviceNeed {
        let (None, Some((key, claim))) = (&entry.template, self.claim_of(record, entry)) else {
            return self.yet_to_make(record, entry);
        };
        let stays = |user: &Arc<PodRecord>| {
            user.node_name.is_some() && (user.node_name != record.node_name || user.is_node_bound())
        };
        match &claim.allocation {
            _ if claim.is_deleting => DeviceNeed::Unusable("is being deleted".into()),
            Some(allocation) if claim.has_other_consumer || self.users(&key).iter().any(stays) => {
                DeviceNeed::Allocated(allocation.nodes.clone())
            }
            _ => self.unallocated(entry, key, &claim),
        }
    }

    pub fn users(&self, claim: &ObjectKey) -> Vec<Arc<PodRecord>> {
        self.state.pods.by(&Field::ResourceClaim(claim.clone()))
    }

    fn unallocated(&mut self, entry: &PodClaim, key: ObjectKey, claim: &ResourceClaim) -> DeviceNeed {
        match self.complete(&claim.spec) {
            Ok(spec)
                if entry.template.is_some() || self.state.pods.count_by(&Field::ResourceClaim(key.clone())) == 1 =>
            {
                DeviceNeed::Own(spec)
            }
            Ok(spec) => DeviceNeed::Shared(key, spec),
            Err(problem) => DeviceNeed::Unusable(problem),
        }
    }

    fn yet_to_make(&mut self, record: &PodRecord, entry: &PodClaim) -> DeviceNeed {
        let (templates, claims) = (&self.state.claim_templates, &self.state.resource_claims);
        let spec = match (entry.template.as_ref().map(|name| record.sibling(name)), &entry.claim) {
            (Some(key), _) => templates.get(&key).ok_or_else(|| lack(templates, &key)),
            (None, Some(name)) => Err(lack(claims, &record.sibling(name))),
            (None, None) => Err("names neither a ResourceClaim nor a template".to_owned()),
        };
        let spec = spec.map_err(Name::from).and_then(|template| self.complete(&template.0));
        spec.map_or_else(DeviceNeed::Unusable, DeviceNeed::Own)
    }

    fn complete(&mut self, spec: &Spec) -> Result<Spec, Name> {
        let classes = &self.state.device_classes;
        let with_class = |request: &DeviceRequest| {
            let key = ObjectKey::global(request.class.clone());
            let class = classes.get(&key).ok_or_else(|| lack(classes, &key))?;
            let selectors = [&class.selectors[..], &request.selectors].concat();
            match selectors.iter().find_map(|selector| Some((&selector.text, selector.flaw()?))) {
                Some((text, flaw)) => Err(format!(
                    "has in the request {} the selector {text:?}, which cannot be used: {flaw}",
                    request.name
                )),
                None => Ok(DeviceRequest { selectors, ..request.clone() }),
            }
        };
        let complete = || {
            let requests =
                spec.requests.iter().map(|ask| ask.iter().map(with_class).collect()).collect::<Result<_, String>>()?;
            Ok(self
                .state
                .interner
                .device_claims
                .intern(DeviceClaimSpec { requests, constraints: spec.constraints.clone() }))
        };
        self.completed.entry(spec.clone()).or_insert_with(complete).clone()
    }

    /// The claims that the scheduler would make for the pod's extended resources.
    pub fn backing(&mut self, pod: &Pod) -> Vec<DeviceClaim> {
        let asked = pod.requests.iter().filter(|(name, amount)| name.is_device() && amount.is_positive());
        let claims = asked.filter_map(|(resource, amount)| {
            if let Some(class) =
                resource.as_str().strip_prefix(IMPLICIT_PREFIX).and_then(|name| self.state.device_classes.named(name))
            {
                self.extended.insert(resource.clone(), class);
            }
            let (class, name) = (self.extended.get(resource)?, Name::from(resource.as_str()));
            let request = DeviceRequest {
                name: name.clone(),
                class: class.name.clone(),
                selectors: class.selectors.clone(),
                count: Some(amount.whole().try_into().unwrap_or(u32::MAX)),
                ..DeviceRequest::default()
            };
            let spec = DeviceClaimSpec { requests: vec![vec![request]], constraints: Vec::new() };
            Some(DeviceClaim {
                name,
                need: DeviceNeed::Backing(resource.clone(), self.state.interner.device_claims.intern(spec)),
            })
        });
        claims.collect()
    }

    fn resolve(
        &mut self,
        record: &PodRecord,
        pod: &Arc<Pod>,
        mut need: impl FnMut(&mut Self, &PodClaim) -> Option<DeviceNeed>,
    ) -> Arc<Pod> {
        if !self.is_on {
            return pod.clone();
        }
        let entries = record.resource_claims().iter();
        let mut devices = entries
            .filter_map(|entry| Some(DeviceClaim { name: entry.name.clone(), need: need(self, entry)? }))
            .collect_vec();
        devices.extend(self.backing(pod));
        if devices == pod.rules.devices {
            return pod.clone();
        }
        let rules = self.state.interner.rules.intern(PodRules { devices, ..PodRules::clone(&pod.rules) });
        Arc::new(Pod { rules, ..Pod::clone(pod) })
    }
}
