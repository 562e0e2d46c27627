//! Plain values that describe a cluster. Nothing here knows Kubernetes' wire format, a client or a clock.

mod backoff;
mod budget;
mod commitment;
mod devices;
mod features;
mod fleet;
mod gang;
mod instance_type;
pub mod keys;
mod labels;
mod later_pods;
mod ledger;
mod name;
mod node;
mod overlay;
mod pod;
mod pool;
mod price;
mod quantity;
mod rate_limit;
mod requests;
mod requirements;
mod resources;
mod selector;
mod snapshot;
mod storage;
mod taints;
mod time;
mod vetoes;
mod zone_labels;

pub use backoff::{Backoff, Cooldowns};
pub use budget::{Allowance, PoolBudget, Reason, Window};
pub use commitment::{Commitment, Draw, Measure, Tier, Usage, family_of, normalization_factor};
pub use devices::{
    AllocatedDevice, Allocation, Amounts, Attribute, Counter, Device, DeviceCapacity, DeviceClaim, DeviceClaimSpec,
    DeviceConstraint, DeviceNeed, DevicePool, DeviceRequest, DeviceSelector, NodeDevices, PooledDevice, RequestPolicy,
    ResourceSlice, qualified,
};
pub use features::NodeFeature;
pub use fleet::{Candidate, Consolidation, Fleet, Terms};
pub use gang::Gang;
pub use instance_type::{InstanceType, Offering, Stock};
pub use labels::Labels;
pub use later_pods::LaterPods;
pub use ledger::{Charge, Ledger, Settlement};
pub use name::{Name, ObjectKey};
pub use node::{Node, NodeStage};
pub use overlay::{Overlay, PriceChange};
pub use pod::{HostPort, Pod, PodRules, PodTerm, Preference, Spread, StandIn};
pub use pool::{MinValues, Pool, ProviderLabels, SpotPoolCap};
pub use price::Price;
pub use quantity::Quantity;
pub use rate_limit::{Rate, RateLimiter};
pub use requests::{ContainerKind, ContainerResources, PodResources};
pub use requirements::{Requirements, ValueSet};
pub use resources::{ResourceName, Resources};
pub use selector::{NodeSelector, NodeTerm, PodSelector};
pub use snapshot::{MinValuesPolicy, PendingPod, PreferencePolicy, SharedDevices, Snapshot};
pub use storage::{
    AccessModes, AttachLimits, Binding, ClaimSpec, ClaimState, Disk, PodVolume, Storage, StorageCapacity, StorageClass,
    Volume, VolumeClaim,
};
pub use taints::{Effect, Taint, ToleratedValue, Toleration};
pub use time::{HOURS_A_MONTH, after, between};
pub use vetoes::{Denials, Vetoes};
pub use zone_labels::{ZoneLabels, ZoneNames};
