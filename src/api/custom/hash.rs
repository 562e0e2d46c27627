//! A fingerprint of the part of a pool that its nodes cannot change without being replaced.

use itertools::Itertools;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{NodePool, Taint};
use crate::api::DurationText;

/// Never Karpenter's `v3`: its hash is computed differently, so every claim would look drifted to it.
pub const HASH_VERSION: &str = "joiner-v1";

/// List order and the spelling of durations do not count. Requirements are left out, since drift checks them directly.
pub fn template_hash(pool: &NodePool) -> String {
    let (metadata, spec) = (&pool.spec.template.metadata, &pool.spec.template.spec);
    let taints = |taints: &[Taint]| taints.iter().map(|taint| taint.to_model().to_string()).sorted().collect_vec();
    let seconds = |text: &DurationText| text.parse().ok().flatten().map(|duration| duration.as_secs());
    let canonical = json!([
        metadata.labels.iter().collect_vec(),
        metadata.annotations.iter().collect_vec(),
        taints(&spec.taints),
        taints(&spec.startup_taints),
        [&spec.node_class_ref.group, &spec.node_class_ref.kind, &spec.node_class_ref.name],
        seconds(&spec.expire_after),
        spec.termination_grace_period.as_ref().and_then(seconds),
    ]);
    fingerprint(&canonical)
}

pub fn fingerprint(canonical: &serde_json::Value) -> String {
    let digest = Sha256::digest(canonical.to_string());
    digest.iter().take(8).fold(0_u64, |hash, byte| hash << 8 | u64::from(*byte)).to_string()
}
