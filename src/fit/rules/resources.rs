//! A node must have room for everything that a pod requests.

use crate::fit::Refusal;
use crate::model::{Quantity, Resources};

/// A request of zero fits even where the resource is overcommitted or unknown.
pub fn check(requests: &Resources, used: &Resources, allocatable: &Resources) -> Result<(), Refusal> {
    for (resource, requested) in requests.iter().filter(|(_, amount)| amount.is_positive()) {
        let free = allocatable.get(resource) - used.get(resource);
        if requested > free {
            return Err(Refusal::Resources { resource: resource.clone(), requested, free: free.max(Quantity::ZERO) });
        }
    }
    Ok(())
}
