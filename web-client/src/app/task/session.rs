//! One session's transcript: the newest page, then whatever follows its cursor. A first load, a reconnect and a
//! reload all take this one path.

use std::collections::BTreeMap;

use belay_proto::{Cursor, Event, Page, PageRequest, event::Body};
use leptos::{html, prelude::*};

use super::{Open, window};
use crate::{
    app::{
        api::call,
        lasting::Lasting,
        live,
        store::STORE,
        widgets::{Job, button, loading, when},
    },
    transcript::{Changed, Key, Row, Transcript},
};

/// A reader at the bottom keeps at most this many parts, so a tab left open does not grow. The rest is paged.
const MAX_PARTS: usize = 400;

#[derive(Clone, Copy)]
pub struct Session {
    pub open: Open,
    pub id: StoredValue<String>,
    transcript: StoredValue<Transcript>,
    /// One for each row and list that has been drawn, so that an event wakes only its own.
    watchers: StoredValue<BTreeMap<Changed, ArcTrigger>>,
    has_older: RwSignal<bool>,
    /// The row that a search led to, and whether it has yet to be scrolled to.
    pub found: Lasting<Option<(Key, bool)>>,
    /// What the reader has folded or unfolded, which outlasts a row's being drawn.
    folds: StoredValue<BTreeMap<Key, bool>>,
}

impl Session {
    fn watch(self, what: Changed) {
        self.watchers.write_value().entry(what).or_default().track();
    }

    pub fn row<T>(self, key: Key, read: impl FnOnce(&Row) -> Option<T>) -> Option<T> {
        self.watch(Changed::Row(key));
        self.transcript.read_value().row(key).and_then(read)
    }

    pub fn children(self, parent: Key) -> Vec<Key> {
        self.with_children(parent, <[Key]>::to_vec)
    }

    pub fn with_children<T>(self, parent: Key, read: impl FnOnce(&[Key]) -> T) -> T {
        self.watch(Changed::ChildrenOf(parent));
        read(self.transcript.read_value().children(parent))
    }

    pub fn answer_before(self, end: Key) -> Option<String> {
        self.transcript.read_value().answer_before(end).map(String::from)
    }

    /// Whether a row is unfolded.
    pub fn fold(self, key: Key, at_first: bool) -> RwSignal<bool> {
        let shown = RwSignal::new(self.folds.read_value().get(&key).copied().unwrap_or(at_first));
        Effect::watch(
            move || shown.get(),
            move |shown, _, _| self.folds.write_value().insert(key, *shown),
            false,
        );
        shown
    }

    fn receive(self, events: Vec<Event>) {
        self.note_todos(&events);
        for event in events {
            let changed = self.transcript.write_value().push(event);
            if let Some(watcher) = changed.and_then(|what| self.watchers.read_value().get(&what).cloned()) {
                watcher.notify();
            }
        }
        let held = self.transcript.read_value().parts().len();
        if held > MAX_PARTS && untrack(|| self.open.scroll.is_stuck()) {
            let newest = self.transcript.read_value().parts()[held - MAX_PARTS / 2..].to_vec();
            self.folds.write_value().retain(|key, _| *key >= newest[0].part);
            self.regroup(newest, true);
            // Every row reads this, and it lets go of those that are gone only when it fires.
            self.found.notify();
        }
    }

    fn regroup(self, parts: Vec<Event>, has_older: bool) {
        self.transcript.set_value(Transcript::of(parts));
        self.has_older.set(has_older);
        let watchers = std::mem::take(&mut *self.watchers.write_value());
        watchers.values().for_each(ArcTrigger::notify);
    }

    fn note_todos(self, events: &[Event]) {
        for event in events.iter().filter(|event| event.parent_call_id.is_empty()) {
            if let Some(Body::Todos(todos)) = &event.body
                && event.at >= self.open.todos.read_untracked().0
            {
                self.open.todos.set((event.at, todos.clone()));
            }
        }
    }

    async fn go_to(self, key: Key) -> Result<(), String> {
        let lacks = |held: &Transcript| held.parts().first().is_none_or(|first| first.part > key);
        while self.transcript.try_with_value(lacks) == Some(true) && self.has_older.get_untracked() {
            self.load_page().await?;
        }
        self.found.set(Some((key, true)));
        Ok(())
    }

    /// Loads the page before the parts that are held: at first, the newest.
    async fn load_page(self) -> Result<(), String> {
        let first =
            move || self.transcript.try_with_value(|held| held.parts().first().map_or(0, |part| part.part));
        let (Some(session_id), Some(before_part)) = (self.id.try_get_value(), first()) else { return Ok(()) };
        let Page { mut parts, has_older } =
            call("Transcripts/Page", &PageRequest { session_id, before_part }).await?;
        // Meanwhile the screen may have closed, or dropped the parts that this page adjoins.
        if first() == Some(before_part) {
            self.note_todos(&parts);
            parts.extend_from_slice(self.transcript.read_value().parts());
            self.open.scroll.hold();
            self.regroup(parts, has_older);
        }
        Ok(())
    }
}

pub fn session(id: String, open: Open) -> AnyView {
    let session = Session {
        open,
        id: StoredValue::new(id.clone()),
        transcript: StoredValue::default(),
        watchers: StoredValue::default(),
        has_older: RwSignal::new(false),
        found: Lasting::default(),
        folds: StoredValue::default(),
    };
    let (job, loaded) = (Job::default(), RwSignal::new(false));
    let on_events = Callback::new(move |events| session.receive(events));
    Effect::new(move || {
        STORE.loads.track();
        if loaded.get() {
            let cursor = Cursor {
                session_id: session.id.get_value(),
                after: session.transcript.read_value().cursor(),
            };
            live::follow(cursor, on_events);
        } else {
            job.run(async move { session.load_page().await.map(|()| loaded.set(true)) });
        }
    });
    Effect::new(move || match open.sought.get() {
        Some((id, key)) if id == *session.id.read_value() => open.action.run(session.go_to(key)),
        _ => session.found.set(None),
    });
    on_cleanup(move || live::unfollow(id));
    // The button is made anew for each page, so that it loads the next too if it is still near.
    let first_held = Memo::new(move |_| {
        session.has_older.get().then(|| session.transcript.read_value().parts().first().map(|part| part.part))
    });
    let older = move || {
        let (element, is_near) = (NodeRef::<html::Div>::new(), RwSignal::new(false));
        window::watch_nearness(session, element, move |near| is_near.set(near));
        let is_wanted = Memo::new(move |_| is_near.get() && !open.scroll.is_stuck());
        let load = move || job.run(session.load_page());
        // It loads once each time that the reader comes near, so a failure is not tried over and over.
        Effect::new(move |_| is_wanted.get().then(load));
        view! { <div class="earlier" node_ref=element>{button("Show earlier", "small older", load)}</div> }
            .into_any()
    };
    view! {
        <div class="log">
            {move || first_held.get().map(|_| untrack(older))}
            {when(move || !loaded.get() && job.is_running(), loading)}
            {job.error()}
            {window::rows(session)}
        </div>
    }
    .into_any()
}
