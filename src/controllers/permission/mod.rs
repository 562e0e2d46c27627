//! Asks the policy engine before a launch.

mod desk;
mod inquiry;
mod question;
mod screening;

pub use self::desk::{Answer, Desk, serve};
pub use self::inquiry::{Permit, Request};
pub use self::screening::keep_current;
use super::inventory::Inventory;
use crate::policy::Engine;
use crate::state::State;

/// How many questions one claim or one screening has open at once.
const CONCURRENT_QUESTIONS: usize = 8;

/// The operator and the previews ask in the same way.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub engine: &'a Engine,
    pub state: &'a State,
    pub inventory: &'a Inventory,
    /// Whether nothing will be bought, whatever the answer.
    pub is_dry_run: bool,
}
