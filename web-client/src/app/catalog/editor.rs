//! The dialog that edits an item's document, or adds an item.

use belay_proto::{
    Content, Empty, Item, ItemKey, ItemKind, Proposal, Proposals, Receipts, Ref, proposal::Edit,
    receipt::Outcome,
};
use leptos::prelude::*;

use super::Screen;
use crate::{
    app::{
        api::call,
        widgets::{Job, button, close_dialog, dialog, field, form, prose, select, text_area, text_input},
    },
    format::plural,
};

pub fn editor(item: Item, screen: Screen) -> AnyView {
    let (key, content) = (item.key(), item.content.clone());
    let (kind, unnamed, exists) = (key.kind(), key.name.is_empty(), !item.deleted);
    let Content { document, files } = content.unwrap_or_else(|| template(kind).to_owned().into());
    let attached = (!files.is_empty()).then(|| {
        let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
        let text = format!("It keeps its {}: {}", plural(paths.len(), "other file"), paths.join(", "));
        view! { <small class="summary">{text}</small> }
    });
    let [name, scope, document] = [key.name.clone(), key.scope().into(), document].map(RwSignal::new);
    let (job, title, held) = (Job::default(), item.to_string(), StoredValue::new(item));

    let which = exists.then(|| view! { <p class="muted why">{prose(&title)}</p> });

    let save = move || {
        let key = ItemKey::new(kind, name.read().trim(), *scope.read() == "personal");
        let edit = Edit::Put(Content { document: document.get(), files: files.clone() });
        let seen = held.get_value();
        job.run(async move { propose(if unnamed { free(key).await? } else { seen }, edit, screen).await });
    };
    let remove = move || {
        if window().confirm_with_message(&format!("Remove {}?", title.replace('`', ""))) == Ok(true) {
            job.run(propose(held.get_value(), Edit::Delete(Empty {}), screen));
        }
    };
    let naming = unnamed.then(|| {
        view! {
            <div class="pair">
                {field("Name", "", text_input("text", "name", "", name))}
                {scope_field(scope)}
            </div>
        }
    });
    let (heading, label, hint) = match kind {
        ItemKind::Skill => ("Skill", "SKILL.md", "A line \"tags: a, b\" in the front matter gives it tags."),
        ItemKind::Workflow => {
            ("Workflow", "Document", "In the title and the prompt, {{name}} stands for a parameter.")
        }
        ItemKind::McpServer => (
            "MCP server",
            "Document",
            "A command with args and env, or a url with headers. This is stored in clear: write ${NAME} for a credential, and Test asks for it.",
        ),
        ItemKind::Policy => ("Team policy", "policy.yaml", ""),
        _ => ("Agent", "Document", ""),
    };
    // An agent is deleted on its own screen, together with its key.
    let removal = (exists && kind != ItemKind::Agent).then(|| button("Remove", "quiet", remove));
    let footer = view! {
        <footer>
            <span class="grow">{removal}</span> {button("Cancel", "quiet", close_dialog)} {job.submit("Save", "primary")}
        </footer>
    };
    let fields = vec![
        naming.into_any(),
        which.into_any(),
        field(label, hint, text_area("document", "", document)),
        attached.into_any(),
        job.error(),
        footer.into_any(),
    ];
    dialog(heading, move || screen.editing.set(None), form("stack", save, fields))
}

/// Its value is `personal` or `team`.
pub fn scope_field(scope: RwSignal<String>) -> AnyView {
    let scopes = vec![("personal".into(), "Only you".into()), ("team".into(), "The team".into())];
    field("For", "", select("scope", scopes.into(), scope))
}

/// The tombstone that a new item is based on.
async fn free(key: ItemKey) -> Result<Item, String> {
    let item: Item = call("Catalog/Get", &key).await?;
    if item.deleted {
        Ok(item)
    } else {
        Err(format!("`{}` exists already: edit that one, or choose another name.", key.name))
    }
}

/// An edit that turns out stale goes straight to review.
pub async fn propose(seen: Item, edit: Edit, screen: Screen) -> Result<(), String> {
    let outcome = send(seen, edit).await?;
    close_dialog();
    if let Some(Outcome::Conflict(id)) = outcome {
        screen.reviewing.set(Some(call("Catalog/GetConflict", &Ref { id }).await?));
    }
    Ok(())
}

pub async fn send(seen: Item, edit: Edit) -> Result<Option<Outcome>, String> {
    let mut id = [0; 16];
    getrandom::getrandom(&mut id).map_err(|error| error.to_string())?;
    let id = format!("{:032x}", u128::from_le_bytes(id));
    let proposal =
        Proposal { id, key: seen.key, base_revision: seen.revision, edit: Some(edit), ..Default::default() };
    let Receipts { mut receipts } = call("Catalog/Propose", &Proposals { proposals: vec![proposal] }).await?;
    Ok(receipts.pop().and_then(|receipt| receipt.outcome))
}

fn template(kind: ItemKind) -> &'static str {
    match kind {
        ItemKind::Skill => "---\ndescription: \n---\n\n",
        ItemKind::McpServer => "{\n  \"command\": \"\",\n  \"args\": [],\n  \"env\": {}\n}\n",
        ItemKind::Workflow => crate::app::workflows::EXAMPLE,
        _ => "rules:\n",
    }
}
