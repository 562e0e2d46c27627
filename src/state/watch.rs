//! Keeps a store equal to the cluster.

use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};

use super::Feed;
use crate::api::Raw;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

/// A watch that died silently is noticed after this long.
const WATCH_SECONDS: u32 = 60;

/// Runs for ever. A kind whose CRD is not installed yet is tried until it is.
pub async fn follow(client: Client, store: &dyn Feed) {
    let api: Api<Raw> = Api::all_with(client, store.resource());
    let mut events = std::pin::pin!(watcher::watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)));
    let mut pause = FIRST_PAUSE;
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => {
                // Every attempt starts with `Init`, so that alone is no sign of health.
                if !matches!(event, Event::Init | Event::InitApply(_)) {
                    pause = FIRST_PAUSE;
                }
                store.handle(event);
                tokio::task::consume_budget().await;
            }
            Err(error) => {
                tracing::warn!(kind = store.resource().kind, %error, "the watch failed and will be tried again");
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        }
    }
}
