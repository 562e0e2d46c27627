//! Karpenter's feature gates.

use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Gates {
    pub reserved_capacity: bool,
    pub spot_to_spot: bool,
    pub node_repair: bool,
    pub static_capacity: bool,
    pub node_overlay: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self {
            reserved_capacity: true,
            spot_to_spot: false,
            node_repair: false,
            static_capacity: false,
            node_overlay: false,
        }
    }
}

impl FromStr for Gates {
    type Err = String;

    /// Other names are ignored, as Karpenter ignores those that it does not know.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut gates = Self::default();
        for gate in text.split(',').map(str::trim).filter(|gate| !gate.is_empty()) {
            match gate.split_once('=').map(|(name, value)| (name.trim(), value.trim().to_lowercase().parse())) {
                Some(("ReservedCapacity", Ok(is_on))) => gates.reserved_capacity = is_on,
                Some(("SpotToSpotConsolidation", Ok(is_on))) => gates.spot_to_spot = is_on,
                Some(("NodeRepair", Ok(is_on))) => gates.node_repair = is_on,
                Some(("StaticCapacity", Ok(is_on))) => gates.static_capacity = is_on,
                Some(("NodeOverlay", Ok(is_on))) => gates.node_overlay = is_on,
                Some((_, Ok(_))) => {}
                _ => return Err(format!("{gate:?} is not Name=true or Name=false")),
            }
        }
        Ok(gates)
    }
}
