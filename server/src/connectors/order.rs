//! Keeps each chat's messages in order, so that none overtakes the `/dir` or the file that it was written to follow.

use std::{collections::HashMap, time::Duration};

use futures::future::join_all;
use tokio::{task::JoinHandle, time::timeout};

/// Slow work, such as a push or a download, holds up other chats only this long.
const HEAD_START: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Order {
    /// By chat, the work that is still under way.
    slow: HashMap<String, Vec<JoinHandle<()>>>,
}

impl Order {
    /// If it `waits`, the work begins only when all before it in the chat has ended.
    pub async fn run(&mut self, chat: String, waits: bool, work: impl Future<Output = ()> + Send + 'static) {
        self.slow.retain(|_, running| {
            running.retain(|each| !each.is_finished());
            !running.is_empty()
        });
        let earlier = if waits { self.slow.remove(&chat).unwrap_or_default() } else { Vec::new() };
        let is_queued = !earlier.is_empty();
        let mut running = tokio::spawn(async move {
            join_all(earlier).await;
            work.await;
        });
        if is_queued || timeout(HEAD_START, &mut running).await.is_err() {
            self.slow.entry(chat).or_default().push(running);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::{mpsc, oneshot};

    use super::*;

    #[tokio::test]
    async fn slow_work_holds_up_only_the_messages_of_its_own_chat() {
        let ((done, mut ended), (release, held)) = (mpsc::unbounded_channel(), oneshot::channel());
        let note = |name: &'static str| {
            let done = done.clone();
            async move { done.send(name).unwrap() }
        };
        let (mut order, download) = (Order::default(), note("download"));
        let slow = async move {
            held.await.unwrap();
            download.await;
        };
        order.run("a".into(), true, slow).await;
        order.run("a".into(), true, note("text")).await;
        order.run("a".into(), false, note("press")).await;
        assert_eq!(ended.recv().await, Some("press"));
        order.run("b".into(), true, note("other chat")).await;
        assert_eq!(ended.recv().await, Some("other chat"));
        release.send(()).unwrap();
        assert_eq!([ended.recv().await, ended.recv().await], [Some("download"), Some("text")]);
    }
}
