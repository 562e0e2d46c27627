//! Two pods on a node cannot listen on the same port, protocol and address.

use crate::fit::Refusal;
use crate::model::HostPort;

pub fn clash(a: &HostPort, b: &HostPort) -> bool {
    a.port == b.port
        && a.protocol == b.protocol
        && (a.address.is_none() || b.address.is_none() || a.address == b.address)
}

pub fn check(wanted: &[HostPort], taken: &[HostPort]) -> Result<(), Refusal> {
    wanted
        .iter()
        .find(|port| taken.iter().any(|other| clash(port, other)))
        .map_or(Ok(()), |port| Err(Refusal::HostPort(port.clone())))
}
