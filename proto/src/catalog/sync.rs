//! What a proposal does to an item, on the server and in a replica's view of it.

use crate::{Content, Item, Proposal, Receipt, proposal::Edit, receipt::Outcome};

/// The base of an edit whose author has not seen the item as it is. No item has this revision.
pub const UNSEEN: u64 = u64::MAX;

#[derive(Debug, PartialEq, Eq)]
pub enum Ruling {
    Apply,
    /// The item already is as proposed, so it does not matter what the author saw.
    Unchanged,
    /// The author has not seen the item as it is now.
    Stale,
}

/// `earlier` is the receipt of the proposal that this one builds on.
pub fn rule(held: &Item, proposal: &Proposal, earlier: Option<&Receipt>) -> Ruling {
    let proposed = match &proposal.edit {
        Some(Edit::Put(content)) => Some(content),
        Some(Edit::Delete(_)) => None,
        Some(Edit::Count(_)) => return Ruling::Apply,
        None => return Ruling::Unchanged,
    };
    let base = match earlier.and_then(|receipt| receipt.outcome.as_ref()) {
        _ if proposal.builds_on.is_empty() => Some(proposal.base_revision),
        Some(Outcome::Applied(revision)) => Some(*revision),
        Some(Outcome::Conflict(_)) | None => None,
    };
    if proposed == held.content.as_ref() {
        Ruling::Unchanged
    } else if base == Some(held.revision) {
        Ruling::Apply
    } else {
        Ruling::Stale
    }
}

/// Counters belong to the name: they outlast edits, and counting never revives a tombstone.
pub fn apply(item: &mut Item, edit: Edit, sequence: u64) {
    item.sequence = sequence;
    let content: Option<Content> = match edit {
        Edit::Put(content) => Some(content),
        Edit::Delete(_) => {
            item.origin = None;
            None
        }
        Edit::Count(count) => {
            let counter = item.counters.entry(count.counter).or_default();
            *counter = counter.saturating_add(count.delta);
            return;
        }
    };
    item.digest.clear();
    (item.revision, item.deleted, item.content) = (sequence, content.is_none(), content);
}

/// An item as the author of `waiting`, its unsent proposals, sees it. The revision stays the server's.
pub fn view(mut held: Item, waiting: &[Proposal]) -> Item {
    let (revision, sequence) = (held.revision, held.sequence);
    for edit in waiting.iter().filter_map(|proposal| proposal.edit.clone()) {
        apply(&mut held, edit, sequence);
    }
    Item { revision, ..held }
}

/// The id that a new edit builds on, given the item's unsent proposals. Empty when it builds on the item itself.
pub fn builds_on(waiting: &[Proposal]) -> &str {
    let latest = waiting.iter().rfind(|proposal| !matches!(proposal.edit, Some(Edit::Count(_))));
    latest.map_or("", |proposal| &proposal.id)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Count, Empty};

    fn put(text: &str) -> Edit {
        Edit::Put(text.to_owned().into())
    }

    fn item(edit: Edit, revision: u64) -> Item {
        let mut item = Item::default();
        apply(&mut item, edit, revision);
        item
    }

    fn on(base_revision: u64, edit: Edit) -> Proposal {
        Proposal { base_revision, edit: Some(edit), ..Proposal::default() }
    }

    #[test]
    fn only_who_saw_a_deletion_can_undo_it() {
        let tombstone = item(Edit::Delete(Empty {}), 7);
        let rulings = [0, 3, 7].map(|base| rule(&tombstone, &on(base, put("back")), None));
        assert_eq!(rulings, [Ruling::Stale, Ruling::Stale, Ruling::Apply]);
    }

    #[test]
    fn the_same_edit_from_two_sides_is_no_conflict() {
        assert_eq!(rule(&item(put("same"), 7), &on(3, put("same")), None), Ruling::Unchanged);
    }

    #[test]
    fn an_edit_shares_the_fate_of_the_one_it_builds_on() {
        let (held, second) = (item(put("a"), 7), Proposal { builds_on: "first".into(), ..on(7, put("b")) });
        let after =
            |outcome| rule(&held, &second, Some(&Receipt { id: "first".into(), outcome: Some(outcome) }));
        assert_eq!(after(Outcome::Applied(7)), Ruling::Apply);
        assert_eq!(after(Outcome::Applied(5)), Ruling::Stale);
        assert_eq!(after(Outcome::Conflict("c".into())), Ruling::Stale);
    }

    #[test]
    fn counting_moves_neither_the_revision_nor_a_tombstone() {
        let mut tombstone = item(Edit::Delete(Empty {}), 7);
        apply(&mut tombstone, Edit::Count(Count { counter: "uses".into(), delta: 2, load: None }), 9);
        assert_eq!((tombstone.revision, tombstone.sequence, tombstone.counters["uses"]), (7, 9, 2));
        assert!(tombstone.deleted);
    }
}
