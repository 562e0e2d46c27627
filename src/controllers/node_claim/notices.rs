//! Puts on a claim what the disruption loop says about it, so that its status has one writer.

use super::Pass;
use crate::api::custom::conditions::{self, Verdict};

pub fn run(pass: &mut Pass<'_>) {
    let notices = pass.cx.notices.lock();
    let reason = notices.moving.get(pass.claim.name()).map(|reason| Verdict::yes(reason.as_str(), reason.as_str()));
    pass.set_or_remove(conditions::DISRUPTION_REASON, reason);
    // Until this process has looked, the blocker on record stands, and with it the time since when.
    if let Some(blocked) = &notices.blocked {
        let blocker = blocked.get(pass.claim.name());
        let said = pass.status.conditions.get(conditions::DISRUPTION_BLOCKED).map(|condition| &condition.message);
        if let Some(blocker) = blocker.filter(|blocker| said != Some(&blocker.message)) {
            pass.cx.tell_claim_and_node(&pass.claim, "DisruptionBlocked", &blocker.message);
        }
        let blocker = blocker.map(|blocker| Verdict::yes(blocker.reason, &blocker.message));
        pass.set_or_remove(conditions::DISRUPTION_BLOCKED, blocker);
    }
}
