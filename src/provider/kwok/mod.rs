//! Simulated machines. A machine is its Node object, and before that exists, only the record on its claim.

mod builtin;
mod catalog;
mod catalog_file;
mod kubelet;
mod machines;

pub use catalog::KwokCatalog;
pub use kubelet::Kubelet;
pub use machines::Kwok;

/// Marks a Node as simulated, as a label and as an annotation.
const FAKE_NODE: (&str, &str) = ("kwok.x-k8s.io/node", "fake");
/// The label that names a Node's KWOKNodeClass.
const CLASS_LABEL: &str = "karpenter.kwok.sh/kwoknodeclass";
