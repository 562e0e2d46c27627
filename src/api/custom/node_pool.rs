//! NodePool: which nodes may be bought, and how many.

#![expect(clippy::duplicated_attributes, reason = "printer columns repeat their type and priority")]

use std::collections::BTreeMap;
use std::sync::Arc;

use garde::Validate;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
use super::disruption::{Disruption, DisruptionRules, parse_threshold};
use super::node_claim::default_expiry;
use super::schema::{self, rules};
use super::{NodeClassRef, Requirement, Taint, validation};
use crate::api::{Decode, DurationText, Interner, Invalid, ResourceList, from_json, label_syntax, names, parse_share};
use crate::model::{
    InstanceType, Labels, MinValues, Name, Pool, Price, ProviderLabels, Resources, SpotPoolCap, ValueSet, keys,
};

/// The nodes that the pool may buy, and its limits.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema, Validate)]
#[kube(group = "karpenter.sh", version = "v1", kind = "NodePool", status = "NodePoolStatus", category = "karpenter")]
#[kube(doc = "A set of nodes that Joiner may buy for pending pods.")]
#[kube(scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.nodes"))]
#[kube(printcolumn(name = "NodeClass", type_ = "string", json_path = ".spec.template.spec.nodeClassRef.name"))]
#[kube(printcolumn(name = "Nodes", type_ = "string", json_path = ".status.nodes"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Weight", type_ = "integer", priority = 1, json_path = ".spec.weight"))]
#[kube(printcolumn(name = "CPU", type_ = "string", priority = 1, json_path = ".status.resources.cpu"))]
#[kube(printcolumn(name = "Memory", type_ = "string", priority = 1, json_path = ".status.resources.memory"))]
#[schemars(extend("x-kubernetes-validations" = rules([
    ("has(oldSelf.replicas) == has(self.replicas)", "replicas cannot be added or removed, since it makes the pool static"),
    ("!(has(self.replicas) && has(self.limits)) || self.limits.all(name, name == 'nodes')", "a static pool can limit only nodes"),
    ("!(has(self.replicas) && has(self.weight))", "a static pool cannot have a weight"),
])))]
pub struct NodePoolSpec {
    #[garde(dive)]
    pub template: Template,
    #[serde(default)]
    #[schemars(extend("default" = {"consolidateAfter": "0s"}))]
    #[garde(dive)]
    pub disruption: Disruption,
    /// The most capacity that the pool's nodes may have in all. The name `nodes` limits their number.
    #[serde(default, skip_serializing_if = "ResourceList::is_empty")]
    #[garde(custom(validation::quantities))]
    pub limits: ResourceList,
    /// Pools with a higher weight are used first.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 1, max = 100))]
    pub weight: Option<i32>,
    /// Makes the pool static: pending pods never grow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[garde(range(min = 0))]
    pub replicas: Option<i64>,
}

/// What the pool's NodeClaims are made from.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Validate)]
pub struct Template {
    #[serde(default, skip_serializing_if = "TemplateMetadata::is_empty")]
    #[garde(dive)]
    pub metadata: TemplateMetadata,
    #[garde(dive)]
    pub spec: TemplateSpec,
}

/// What goes on each claim and its Node.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, Validate)]
pub struct TemplateMetadata {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "schema::pool_labels")]
    #[garde(custom(validation::pool_labels))]
    pub labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "granular"))]
    #[garde(custom(validation::annotations))]
    pub annotations: BTreeMap<String, String>,
}

impl TemplateMetadata {
    fn is_empty(&self) -> bool {
        self.labels.is_empty() && self.annotations.is_empty()
    }
}

/// The spec of each claim.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, Validate)]
#[serde(rename_all = "camelCase")]
pub struct TemplateSpec {
    #[schemars(extend("x-kubernetes-validations" = rules([
        ("oldSelf.group == self.group && oldSelf.kind == self.kind", "the group and kind of nodeClassRef are immutable"),
    ])))]
    #[garde(dive)]
    pub node_class_ref: NodeClassRef,
    /// What the labels of the pool's nodes must be.
    #[schemars(schema_with = "schema::pool_requirements::<Requirement>")]
    #[garde(dive, custom(super::requirement::pool_requirements))]
    pub requirements: Vec<Requirement>,
    /// The taints of the pool's nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(dive, custom(super::taint::distinct_taints(&[])))]
    pub taints: Vec<Taint>,
    /// Taints that a node starts with and that something else removes. Pods need not tolerate them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    #[garde(dive, custom(super::taint::distinct_taints(&self.taints)))]
    pub startup_taints: Vec<Taint>,
    /// How long a node may live, or Never.
    #[serde(default = "default_expiry")]
    #[schemars(with = "String", pattern(schema::DURATION_OR_NEVER))]
    #[garde(custom(validation::duration))]
    pub expire_after: DurationText,
    /// The longest that a drain may take. After it, pods are deleted whatever protects them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", pattern(schema::DURATION))]
    #[garde(inner(custom(validation::finite_duration)))]
    pub termination_grace_period: Option<DurationText>,
}

/// The pool's size and health.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodePoolStatus {
    /// The summed capacity of its nodes, without those that are being removed.
    #[serde(default, skip_serializing_if = "ResourceList::is_empty")]
    pub resources: ResourceList,
    /// The number of those nodes.
    #[serde(default)]
    pub nodes: i64,
    /// The generation of the NodeClass that NodeRegistrationHealthy refers to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_class_observed_generation: Option<i64>,
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    #[schemars(schema_with = "schema::pool_conditions")]
    pub conditions: Conditions,
}

impl NodePool {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn class_ref(&self) -> &NodeClassRef {
        &self.spec.template.spec.node_class_ref
    }

    fn setting<T>(&self, key: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Result<Option<T>, Invalid> {
        let invalid =
            |text| Invalid::new(format_args!("metadata.annotations[{key}]"), format!("{text:?} is not {expected}"));
        self.annotations().get(key).map(|text| parse(text.trim()).ok_or_else(|| invalid(text))).transpose()
    }

    /// An error here stops the pool's disruption and nothing else.
    pub fn disruption_rules(&self) -> Result<DisruptionRules, Invalid> {
        let threshold =
            self.setting(names::CONSOLIDATION_THRESHOLD, "a number from 0 up, such as 0.1", parse_threshold)?;
        let terminate_first = self.setting(names::TERMINATE_FIRST, "true or false", |text| text.parse().ok())?;
        self.spec.disruption.rules(threshold, terminate_first)
    }

    /// The labels that all of its nodes get.
    pub fn node_labels(&self) -> Labels {
        let own = self.spec.template.metadata.labels.iter().map(|(key, value)| (key.clone(), value.as_str()));
        let class = self.class_ref();
        own.chain([(keys::NODE_POOL.to_owned(), self.name()), (class.label_key(), &class.name)]).collect()
    }

    pub fn is_static(&self) -> bool {
        self.spec.replicas.is_some()
    }

    /// What each limit leaves beside `used`.
    pub fn headroom(&self, used: &Resources) -> Result<Resources, Invalid> {
        Ok(self
            .spec
            .limits
            .parse("spec.limits")?
            .iter()
            .map(|(name, limit)| (name.clone(), limit - used.get(name)))
            .collect())
    }

    /// Validates the pool. `used` is the capacity that counts against its limits.
    pub fn to_model(
        &self,
        instance_types: Arc<[InstanceType]>,
        provider_labels: ProviderLabels,
        used: &Resources,
    ) -> Result<Pool, Invalid> {
        validation::validate(&self.spec)?;
        let (template, class) = (&self.spec.template, self.class_ref());
        for (field, name) in [("metadata.name", self.name()), ("spec.template.spec.nodeClassRef.name", &class.name)] {
            if !label_syntax::is_value(name) {
                return Err(Invalid::new(field, "becomes a label, so it can have at most 63 characters"));
            }
        }

        let mut requirements = Requirement::to_model(&template.spec.requirements);
        for (key, value) in &template.metadata.labels {
            requirements.require(keys::canonical(key), ValueSet::one_of([value.as_str()]));
        }
        for (key, values) in provider_labels.choices {
            requirements.require(*key, ValueSet::one_of(values.iter().copied()));
        }
        let unset = validation::unset_provider_labels(&requirements, &class.group, &instance_types, provider_labels)?;
        for key in unset {
            // A static pool's claims are not planned, and would be given the label without the machine to match.
            if self.is_static() && requirements.get(&key).is_some_and(|wanted| !wanted.admits(None)) {
                return Err(Invalid::new("spec.template", format!("no offering has the label {key} now")));
            }
            requirements.require(key, ValueSet::absent());
        }

        let min_values = template.spec.requirements.iter().filter_map(|requirement| {
            Some(MinValues {
                key: Name::from(keys::canonical(&requirement.key)),
                count: requirement.min_values? as usize,
            })
        });
        let node_cost =
            self.setting(names::NODE_COST, "a price such as 0.02", |text| Price::per_hour(text.parse().ok()?))?;
        Ok(Pool {
            name: self.name().into(),
            weight: self.spec.weight.unwrap_or(0),
            labels: self.node_labels(),
            requirements,
            provider_labels,
            min_values: min_values.collect(),
            taints: template
                .spec
                .taints
                .iter()
                .filter(|taint| !taint.is_startup_by_prefix())
                .map(Taint::to_model)
                .collect(),
            headroom: self.headroom(used)?,
            type_conditions: Arc::default(),
            zone_labels: Default::default(),
            node_cost: node_cost.unwrap_or_default(),
            later_pods: None,
            max_pods: self
                .setting(names::MAX_PODS, "a whole number from 1 up", |text| text.parse().ok().filter(|n| *n > 0))?,
            max_preference_cost: self.setting(
                names::MAX_PREFERENCE_COST,
                "a percentage from 0 up, such as 10%",
                |text| {
                    let percent: f64 = text.strip_suffix('%')?.parse().ok()?;
                    (percent.is_finite() && percent >= 0.0).then_some(percent / 100.0)
                },
            )?,
            spot_pool_cap: self
                .setting(names::MAX_SPOT_POOL_SHARE, "a percentage above 0% and up to 100%", |text| {
                    parse_share(text).ok().filter(|share| *share > 0.0)
                })?
                .map(|share| SpotPoolCap { share, ..SpotPoolCap::default() }),
            on_demand_share: self
                .setting(names::ON_DEMAND_SHARE, "a percentage from 0% to 100%", |text| parse_share(text).ok())?,
            instance_types,
            vetoes: Arc::default(),
        })
    }
}

impl Decode for NodePool {
    fn decode(json: &str, _: &Interner) -> Result<Self, Invalid> {
        let mut pool: Self = from_json(json)?;
        pool.metadata.managed_fields = None;
        Ok(pool)
    }
}
