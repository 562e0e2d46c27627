//! The client of a policy engine, such as OPA, which has a say in every launch. `docs/policy.md` has the protocol.

mod decision;
mod endpoint;

use std::collections::BTreeMap;

use serde_json::Value;

use self::endpoint::Endpoint;
pub use self::endpoint::{Settings, parse_url};

/// Why there is no decision.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    #[error("the policy's decision is undefined, so its path is wrong or it is not loaded")]
    Undefined,
    /// It may pass.
    #[error("the policy engine cannot be reached: {0}")]
    Unreachable(String),
    #[error("the policy engine refuses the question: {0}")]
    Refused(String),
    #[error("the policy's decision is malformed: {0}")]
    Malformed(String),
    #[error("the policy's decision is over {} bytes long", endpoint::LONGEST_ANSWER)]
    Oversized,
}

impl PolicyError {
    /// For conditions, events and metrics.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Undefined => "PolicyUndefined",
            Self::Unreachable(_) | Self::Refused(_) => "PolicyUnavailable",
            Self::Malformed(_) | Self::Oversized => "PolicyMalformed",
        }
    }
}

/// What stands against a launch.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Objection {
    /// With the policy's reasons, joined.
    #[error("the policy denies it: {0}")]
    Denied(String),
    #[error(transparent)]
    Failed(#[from] PolicyError),
}

impl Objection {
    pub const DENIED: &str = "PolicyDenied";

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Denied(_) => Self::DENIED,
            Self::Failed(error) => error.reason(),
        }
    }

    pub fn is_reason(reason: &str) -> bool {
        reason.starts_with("Policy")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Consent {
    pub annotations: BTreeMap<String, String>,
    /// What would have stopped the launch, had it been enforced.
    pub waived: Option<Objection>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Enforce,
    /// Only a denial stops a launch.
    FailOpen,
    /// Nothing stops a launch, and no annotation is set.
    Audit,
}

pub struct Engine {
    endpoint: Endpoint,
    mode: Mode,
}

impl Engine {
    /// It fails if a file cannot be used.
    pub fn new(settings: Settings, mode: Mode) -> Result<Self, String> {
        Ok(Self { endpoint: Endpoint::new(settings)?, mode })
    }

    pub async fn ask(&self, input: &Value) -> Result<Consent, Objection> {
        let answer = self.endpoint.post(input).await.map_err(Objection::from).and_then(decision::read);
        match (answer, self.mode) {
            (Ok(_), Mode::Audit) => Ok(Consent::default()),
            (Ok(annotations), _) => Ok(Consent { annotations, waived: None }),
            (Err(objection), Mode::Audit) | (Err(objection @ Objection::Failed(_)), Mode::FailOpen) => {
                Ok(Consent { waived: Some(objection), ..Consent::default() })
            }
            (Err(objection), _) => Err(objection),
        }
    }
}
