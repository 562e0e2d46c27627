//! A PodDisruptionBudget. The Eviction API judges evictions; Joiner only needs to know which are hopeless.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::meta::Object;
use super::selectors::LabelSelector;
use crate::api::{Decode, Interner, Invalid, from_json};
use crate::model::{Name, Pod, Requirements};

#[derive(Debug)]
pub struct DisruptionBudget {
    pub namespace: Name,
    selector: Option<Requirements>,
    /// No number of healthy pods would let one be evicted.
    pub never_allows: bool,
}

impl DisruptionBudget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.key.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }
}

impl Decode for DisruptionBudget {
    fn decode(json: &str, _: &Interner) -> Result<Self, Invalid> {
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Spec {
            selector: Option<LabelSelector>,
            min_available: Option<IntOrString>,
            max_unavailable: Option<IntOrString>,
        }

        let Object::<Spec> { metadata, spec, .. } = from_json(json)?;
        let percent = |text: &str| Some(IntOrString::String(text.to_owned()));
        Ok(Self {
            namespace: metadata.namespace,
            selector: spec.selector.as_ref().map(LabelSelector::to_model),
            never_allows: spec.min_available == percent("100%")
                || [Some(IntOrString::Int(0)), percent("0%")].contains(&spec.max_unavailable),
        })
    }
}
