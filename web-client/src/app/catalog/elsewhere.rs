//! The catalog's editor, for another screen.

use belay_proto::{Item, ItemKey, ItemKind};
use leptos::prelude::*;

use super::{Screen, conflict, editor, open};

#[derive(Clone, Copy, Default)]
pub struct Editor(Screen);

impl Editor {
    pub fn add(self, kind: ItemKind) {
        self.0.editing.set(Some(Item::unused(ItemKey::new(kind, "", true))));
    }

    /// The same, beginning with this document.
    pub fn add_from(self, kind: ItemKind, document: &str) {
        let content = Some(document.to_owned().into());
        self.0.editing.set(Some(Item { content, ..Item::unused(ItemKey::new(kind, "", true)) }));
    }

    pub fn open(self, key: ItemKey) {
        open(key, self.0);
    }

    /// Its dialogs, and why one did not open.
    pub fn view(self) -> AnyView {
        let Self(screen) = self;
        let editor = move || screen.editing.get().map(|item| untrack(|| editor::editor(item, screen)));
        let review = move || screen.reviewing.get().map(|kept| untrack(|| conflict::review(kept, screen)));
        (screen.job.error(), editor, review).into_any()
    }
}
