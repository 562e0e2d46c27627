//! The part of `joiner plan` that says which nodes would go.

use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::manifests::Loaded;
use super::output;
use super::plan::{NewNode, Placement, new_node};
use crate::controllers::disruption::{Census, Recollection};
use crate::controllers::survey::Policies;
use crate::model::Name;
use crate::planner::disruption;

/// Scripts read this: fields may be added, but none may change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    solve_seconds: f64,
    moves: Vec<Move>,
    kept: Vec<Kept>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Move {
    reason: &'static str,
    nodes: Vec<Name>,
    node_claims: Vec<NewNode>,
    placements: Vec<Placement>,
    saving_per_hour: Option<f64>,
}

#[derive(Serialize)]
struct Kept {
    node: Name,
    reason: String,
}

impl Disruption {
    pub fn decide(Loaded { state, inventory, survey, .. }: &mut Loaded, policies: Policies) -> Self {
        let start = Instant::now();
        let census = Census::take(state, inventory, policies, &Recollection::default(), survey, Timestamp::now());
        let decision = disruption::decide(&survey.snapshot, &census.fleet);
        let solve_seconds = start.elapsed().as_secs_f64();

        let mut transfers = decision.transfers.iter().into_group_map_by(|transfer| transfer.part_of);
        let moves = decision.moves.iter().enumerate().map(|(index, planned)| Move {
            reason: planned.reason.as_str(),
            nodes: planned.sources.clone(),
            node_claims: planned.launches.iter().map(new_node).collect(),
            placements: transfers
                .remove(&index)
                .into_iter()
                .flatten()
                .map(|t| Placement::new(&t.pod, &t.target))
                .collect(),
            saving_per_hour: planned.saving,
        });
        let blocked = census.blocked.iter().filter_map(|(claim, blocker)| {
            Some(Kept { node: state.nodes_of(claim).first()?.name.clone(), reason: blocker.to_string() })
        });
        let kept = decision.kept.iter().map(|(node, keep)| Kept { node: node.clone(), reason: keep.to_string() });
        Self {
            solve_seconds,
            moves: moves.collect(),
            kept: blocked.chain(kept).sorted_by(|a, b| a.node.cmp(&b.node)).collect(),
        }
    }

    pub fn for_people(&self) -> String {
        if self.moves.is_empty() {
            return String::new();
        }
        let rows = self.moves.iter().map(|each| {
            [
                each.reason.to_owned(),
                each.nodes.join(", "),
                each.node_claims.iter().map(|node| &node.instance_type).join(", "),
                each.placements.len().to_string(),
                each.saving_per_hour.map_or("unknown".to_owned(), |saving| format!("{saving:.4}")),
            ]
        });
        format!("\n{}", output::table(["REASON", "REMOVES", "BUYS", "EVICTIONS", "SAVING/H"], rows))
    }
}
