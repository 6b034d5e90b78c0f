//! A list of tasks that the server filters and sorts, and that stays fresh.

use belay_proto::{ListTasks, TaskStatus};
use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};

use super::{
    api::list_tasks,
    store::STORE,
    widgets::{Tone, button, notice, when},
};

const PAGE_TASKS: u32 = 50;
/// A burst of changes costs a list one reading in this time.
const PAUSE_MS: u32 = 200;

#[derive(Clone, Default)]
struct Loaded {
    ids: Vec<String>,
    total: u32,
    has_more: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Idle,
    UnderWay,
    /// Something changed while it was under way.
    Outdated,
}

/// It holds ids. The tasks themselves are in the store.
#[derive(Clone, Copy)]
pub struct LiveList {
    wanted: Memo<ListTasks>,
    length: RwSignal<u32>,
    loaded: RwSignal<Option<Loaded>>,
    error: RwSignal<Option<String>>,
    reading: StoredValue<Reading>,
}

impl LiveList {
    pub fn new(wanted: Memo<ListTasks>) -> Self {
        let (length, reading) = (RwSignal::new(PAGE_TASKS), StoredValue::new(Reading::Idle));
        let list = Self { wanted, length, loaded: RwSignal::default(), error: RwSignal::default(), reading };
        Effect::new(move || {
            let statuses: Vec<_> = wanted.read().filter.iter().flat_map(|filter| filter.statuses()).collect();
            let shown = if statuses.is_empty() { TaskStatus::ALL } else { &statuses };
            shown.iter().for_each(|&status| STORE.moves(status).track());
            STORE.loads.track();
            length.track();
            if reading.get_value() == Reading::Idle {
                reading.set_value(Reading::UnderWay);
                spawn_local(async move { _ = list.read_until_fresh().await });
            } else {
                reading.set_value(Reading::Outdated);
            }
        });
        list
    }

    /// Ends early when the list has left the page.
    async fn read_until_fresh(self) -> Option<()> {
        loop {
            let wanted =
                ListTasks { limit: self.length.try_get_untracked()?, ..self.wanted.try_get_untracked()? };
            let reply = list_tasks(wanted).await.map(|list| {
                let ids = list.tasks.iter().map(|task| task.id.clone()).collect();
                STORE.keep_tasks(list.tasks);
                self.loaded.try_set(Some(Loaded {
                    ids,
                    total: list.total,
                    has_more: !list.next_page.is_empty(),
                }));
            });
            self.error.try_set(reply.err().map(String::from));
            TimeoutFuture::new(PAUSE_MS).await;
            if self.reading.try_get_value()? != Reading::Outdated {
                self.reading.set_value(Reading::Idle);
                return Some(());
            }
            self.reading.set_value(Reading::UnderWay);
        }
    }

    pub fn ids(self) -> Vec<String> {
        self.loaded.read().as_ref().map(|loaded| loaded.ids.clone()).unwrap_or_default()
    }

    /// None until the first reply. It is 0 unless the request asks for a count.
    pub fn total(self) -> Option<u32> {
        self.loaded.read().as_ref().map(|loaded| loaded.total)
    }

    pub fn has_more(self) -> bool {
        self.loaded.read().as_ref().is_some_and(|loaded| loaded.has_more)
    }

    /// Does nothing while the last extension is still on its way.
    pub fn extend(self) {
        let held = self.loaded.read_untracked().as_ref().map_or(0, |loaded| loaded.ids.len() as u32);
        if held >= self.length.get_untracked() && untrack(|| self.has_more()) {
            self.length.set(held + (held / 2).clamp(PAGE_TASKS, 2 * PAGE_TASKS));
        }
    }

    /// What goes below the last task.
    pub fn end(self) -> AnyView {
        view! {
            {move || self.error.get().map(|error| notice(Tone::Error, &error))}
            {when(move || self.has_more(), move || button("Show more", "quiet", move || self.extend()))}
        }
        .into_any()
    }
}
