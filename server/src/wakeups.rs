//! Tells whoever waits, on any replica, that stored state has changed.
//!
//! A writer calls `Store::wake` before it commits. A reader subscribes, reads the state, and reads it again after
//! each `Wakeup::next`. A wake-up carries nothing: several may arrive as one, and one may arrive for no reason, as
//! all do after a replica has lost its connection to Postgres.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::watch;

/// What changed. Replicas send each other the number, so never reuse one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, prost::Enumeration)]
pub enum Topic {
    /// A command waits. The key is the node's id.
    Commands = 0,
    /// One of a person's devices or roles. The key is the person's id.
    Access = 1,
    /// Who may see a session's task. The key is the session's id.
    Audience = 2,
    /// The catalog changed. The key is the tenant's id.
    Catalog = 10,
    /// A bot was set or removed. The key is empty.
    Bots = 180,
    /// A chat was linked. The key is the tenant's id.
    ChatLinks = 181,
    /// A chat has something new to be shown. The key is its device's id.
    Chat = 182,
    /// An event was published. The key is the tenant's id.
    Events = 60,
    /// A job's timer was set. The key is the job's name.
    Timers = 61,
    /// A tenant was made. The key is empty.
    Tenants = 62,
    /// A new link took a node's lease. The key is the node's id.
    Lease = 100,
    /// A task source has synced. The key is its id.
    Sources = 101,
    /// The gateway's set-up changed. The key is the tenant's id.
    Gateway = 170,
}

#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Subject {
    #[prost(enumeration = "Topic", tag = 1)]
    topic: i32,
    #[prost(string, tag = 2)]
    key: String,
}

impl Subject {
    pub fn new(topic: Topic, key: &str) -> Self {
        Self { topic: topic.into(), key: key.to_owned() }
    }
}

#[derive(Default)]
pub struct Wakeups(Mutex<HashMap<Subject, watch::Sender<()>>>);

pub struct Wakeup(watch::Receiver<()>);

impl Wakeups {
    /// A key is unique across tenants, as every id is.
    pub fn subscribe(&self, topic: Topic, key: &str) -> Wakeup {
        let mut subjects = self.subjects();
        // Sweeping only when the map would have to grow keeps a subscription cheap.
        if subjects.len() == subjects.capacity() {
            subjects.retain(|_, subject| !subject.is_closed());
        }
        Wakeup(subjects.entry(Subject::new(topic, key)).or_default().subscribe())
    }

    pub fn wake(&self, subject: &Subject) {
        if let Some(subject) = self.subjects().get(subject) {
            subject.send_replace(());
        }
    }

    pub fn wake_all(&self) {
        self.subjects().values().for_each(|subject| subject.send_replace(()));
    }

    fn subjects(&self) -> MutexGuard<'_, HashMap<Subject, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Wakeup {
    /// Whether `next` would return at once.
    pub fn is_due(&self) -> bool {
        self.0.has_changed().unwrap_or(true)
    }

    /// Waits for a wake-up since the last call, or since subscribing. Safe to cancel.
    pub async fn next(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}
