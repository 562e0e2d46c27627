//! The custom resources. Their doc comments become the descriptions in the CRDs.

mod cluster_api_node_class;
pub mod conditions;
mod crds;
mod disruption;
mod hash;
mod kwok_node_class;
mod node_claim;
mod node_class;
mod node_overlay;
mod node_pool;
mod planned;
mod requirement;
mod schema;
mod taint;
mod validation;

pub use cluster_api_node_class::{ClusterAPINodeClass, ClusterAPINodeClassSpec};
pub use crds::definitions;
pub use disruption::{ConsolidationPolicy, parse_threshold};
pub use hash::{HASH_VERSION, fingerprint, template_hash};
pub use kwok_node_class::{KWOKNodeClass, KWOKNodeClassSpec};
pub use node_claim::{ClaimResources, NodeClaim, NodeClaimSpec, NodeClaimStatus};
pub use node_class::{NodeClass, NodeClassRef};
pub use node_overlay::NodeOverlay;
pub use node_pool::{NodePool, NodePoolStatus};
pub use planned::Planned;
pub use requirement::{Operator, Requirement};
pub use taint::Taint;
pub use validation::validate;
