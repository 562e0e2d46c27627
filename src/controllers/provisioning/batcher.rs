//! Decides when to plan: once requests have stopped coming, or have been coming for too long.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout, timeout_at};

#[derive(Default)]
pub struct Batcher(Notify);

impl Batcher {
    pub fn request(&self) {
        self.0.notify_one();
    }

    /// Returns true when a batch closes, and false after `patience` if there is no request at all.
    pub async fn wait(&self, patience: Duration, idle: Duration, longest: Duration) -> bool {
        let is_requested = timeout(patience, self.0.notified()).await.is_ok();
        if is_requested {
            let end = Instant::now() + longest;
            while Instant::now() < end && timeout_at(end.min(Instant::now() + idle), self.0.notified()).await.is_ok() {}
        }
        is_requested
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long `wait` takes if a request comes at each of these milliseconds.
    async fn wait_with_requests(times: impl IntoIterator<Item = u64>) -> u128 {
        let (batcher, start) = (Batcher::default(), Instant::now());
        let requests = async {
            for time in times {
                tokio::time::sleep_until(start + Duration::from_millis(time)).await;
                batcher.request();
            }
            std::future::pending().await
        };
        let [patience, idle, longest] = [30, 1, 10].map(Duration::from_secs);
        tokio::select! { () = requests => {}, _ = batcher.wait(patience, idle, longest) => {} }
        start.elapsed().as_millis()
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_closes_after_a_pause_or_at_its_longest() {
        assert_eq!(wait_with_requests([200, 900, 5000]).await, 1900);
        assert_eq!(wait_with_requests((1..100).map(|step| step * 300)).await, 10_300);
        assert_eq!(wait_with_requests([]).await, 30_000);
    }
}
