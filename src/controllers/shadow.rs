//! Shadow mode: says what the operator would do, beside an autoscaler that acts.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use itertools::Itertools;
use jiff::Timestamp;
use tokio::runtime::Handle;

use super::preview::{Consultation, Preview, Scope, total_price};
use super::{Context, Task, permission};
use crate::api::builtin::PodRecord;
use crate::model::Name;
use crate::planner::Plan;

const PERIOD: Duration = Duration::from_secs(10);
/// A projection is followed by this many times as much rest.
const REST: u32 = 10;

pub fn start(cx: &Arc<Context>) -> Vec<Task> {
    let listener = cx.clone();
    cx.state.pods.on_change(move |change| {
        let is_waiting = |pod: &Option<Arc<PodRecord>>| pod.as_ref().is_some_and(|pod| pod.is_waiting());
        if is_waiting(&change.new) && !is_waiting(&change.old) {
            listener.batcher.request();
        }
    });
    vec![
        ("shadow.launches", repeat(cx.clone(), launches, true).boxed()),
        ("shadow.moves", repeat(cx.clone(), moves, false).boxed()),
        ("vetoes", permission::keep_current(cx.clone()).boxed()),
    ]
}

/// What the last look found, so that each thing is logged once.
#[derive(Default)]
struct Said {
    last: HashSet<String>,
    now: HashSet<String>,
}

impl Said {
    fn is_news(&mut self, what: String) -> bool {
        !self.last.contains(&what) & self.now.insert(what)
    }
}

async fn repeat(cx: Arc<Context>, look: fn(&Context, Preview<'_>, &mut Said), follows_pods: bool) {
    let mut said = Said::default();
    loop {
        let (start, shared, runtime) = (Instant::now(), cx.clone(), Handle::current());
        let work = move || {
            let policy = shared.desk.as_ref().map(|desk| Consultation::new(&desk.engine, runtime));
            let (state, inventory, policies) = (&*shared.state, &shared.inventory, shared.settings.policies);
            if state.is_synced() {
                look(
                    &shared,
                    Preview { state, inventory, policies, now: Timestamp::now(), policy: policy.as_ref() },
                    &mut said,
                );
                let failure =
                    policy.iter().filter_map(|policy| policy.failure.take()).map(|failure| failure.to_string());
                for objection in failure
                    .chain(policy.iter().flat_map(|policy| policy.waived.take()))
                    .filter(|each| said.is_news(each.clone()))
                {
                    tracing::warn!(objection, "the policy stands against a launch");
                }
                said.last = std::mem::take(&mut said.now);
            }
            said
        };
        let outcome = tokio::task::spawn_blocking(work).await;
        said = outcome
            .inspect_err(|error| tracing::error!(%error, "a look failed and will be tried again"))
            .unwrap_or_default();
        match follows_pods {
            true => drop(cx.batcher.wait(PERIOD, cx.settings.batch_idle, cx.settings.batch_max).await),
            false => tokio::time::sleep(PERIOD.max(start.elapsed() * REST)).await,
        }
    }
}

fn launches(cx: &Context, preview: Preview<'_>, said: &mut Said) {
    let mut survey = preview.survey();
    let plan = if survey.pods.is_empty() { Plan::default() } else { preview.plan(&mut survey.snapshot).plan };
    cx.metrics.shadow.planned(&plan);
    for launch in &plan.launches {
        let pods = launch.node.pods.iter().map(|pod| &pod.key).join(",");
        if said.is_news(format!("{} {pods}", launch.instance_type)) {
            tracing::info!(
                nodepool = &*launch.pool,
                instance_type = &*launch.instance_type,
                zone = launch.offering.zone(),
                capacity_type = launch.offering.capacity_type(),
                price_per_hour = launch.offering.price.as_f64(),
                pods,
                "would launch a node"
            );
        }
    }
    for (pod, reason) in plan.unschedulable.iter().map(|left| (&left.pod.key, survey.reason(&left.obstacle))) {
        if said.is_news(format!("{pod} {reason}")) {
            tracing::info!(%pod, reason, "would leave a pod waiting");
        }
    }
}

fn moves(cx: &Context, preview: Preview<'_>, said: &mut Said) {
    let mut survey = preview.survey();
    for (pool, problem) in
        survey.unusable_pools.iter().filter(|(pool, problem)| said.is_news(format!("{pool} {problem}")))
    {
        tracing::warn!(nodepool = &**pool, %problem, "would buy nothing from a pool");
    }
    let mut census = preview.census(&mut survey);
    for planned in preview.decide(&mut survey.snapshot, &mut census).moves {
        let types: Vec<Name> = planned.launches.iter().map(|launch| launch.instance_type.clone()).collect();
        let (nodes, instance_types) = (planned.sources.join(","), types.join(","));
        if said.is_news(format!("{nodes} {instance_types}")) {
            tracing::info!(
                reason = planned.reason.as_str(),
                nodes,
                instance_types,
                saving_per_hour = planned.saving,
                "would start a move"
            );
        }
    }
    let projection = preview.project(Scope::AsConfigured, &|_| ());
    let [actual, projected] = [&projection.before, &projection.after].map(|fleet| (fleet.len(), total_price(fleet)));
    if said.is_news(format!("{actual:?} {projected:?}")) {
        tracing::info!(
            actual_price_per_hour = actual.1,
            joiner_price_per_hour = projected.1,
            actual_nodes = actual.0,
            joiner_nodes = projected.0,
            "compared the fleets"
        );
    }
    cx.metrics.shadow.projected(&projection);
}
