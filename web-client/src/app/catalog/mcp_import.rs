//! The dialog that imports a `.mcp.json` or Claude Desktop's file. Only the person's node can read what it sends.

use belay_proto::{
    Item, ItemKey, ItemKind, catalog::sync::UNSEEN, mcp_file::Server, mcp_query::Action, proposal::Edit,
    query, receipt::Outcome, reply,
};
use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::HtmlInputElement;

use super::{
    editor::{scope_field, send},
    mcp::{question, without_problem},
};
use crate::app::{
    api::{ask_own, ask_sealed, call},
    widgets::{Job, Tone, button, close_dialog, dialog, field, form, notice, text_area},
};

const MAX_FILE_BYTES: f64 = (4 << 20) as f64;

pub fn import(open: RwSignal<bool>) -> AnyView {
    let (job, text, scope) =
        (Job::default(), RwSignal::new(String::new()), RwSignal::new("personal".to_owned()));
    let outcomes = RwSignal::new(Vec::<(Tone, String)>::new());
    let chosen = move |event: web_sys::Event| {
        let Some(file) = event_target::<HtmlInputElement>(&event).files().and_then(|list| list.get(0)) else {
            return;
        };
        job.run(async move {
            if file.size() > MAX_FILE_BYTES {
                return Err("The file is larger than 4 MiB: paste its `mcpServers` alone.".into());
            }
            let read = JsFuture::from(file.text()).await.ok().and_then(|read| read.as_string());
            text.try_set(read.ok_or("The browser cannot read the file.")?);
            Ok(())
        });
    };
    let submit = move || {
        let (text, personal) = (text.get(), *scope.read() == "personal");
        job.run(async move {
            let Some(reply::Body::McpFile(file)) = ask_sealed(&text, query::Body::ReadMcpFile).await? else {
                return Err("Your node cannot import files: upgrade it.".into());
            };
            let mut all =
                Vec::from_iter(file.problems.iter().map(|why| (Tone::Warning, format!("Left out {why}"))));
            for server in file.servers {
                all.push(
                    save(server, personal)
                        .await
                        .map_or_else(|why| (Tone::Warning, why), |done| (Tone::Good, done)),
                );
            }
            outcomes.try_set(all);
            Ok(())
        });
    };
    let hint = "It is sealed in this browser. Credentials in it go to your node's vault, and the rest to the catalog.";
    let file = view! { <input type="file" name="mcp_file" on:change=chosen /> }.into_any();
    let shown = move || Vec::from_iter(outcomes.read().iter().map(|(tone, text)| notice(*tone, text)));
    let fields = vec![
        field(".mcp.json or claude_desktop_config.json", "", file),
        field("Or paste it", hint, text_area("mcp_text", "", text)),
        scope_field(scope),
        shown.into_any(),
        job.error(),
        view! { <footer>{button("Close", "quiet", close_dialog)} {job.submit("Import servers", "primary")}</footer> }
            .into_any(),
    ];
    dialog("Import MCP servers", move || open.set(false), form("stack", submit, fields))
}

/// It replaces no other server of that name, and then none of its credentials either.
async fn save(Server { name, document, credentials }: Server, personal: bool) -> Result<String, String> {
    let held: Item = call("Catalog/Get", &ItemKey::new(ItemKind::McpServer, &name, personal)).await?;
    let revision = if held.deleted { held.revision } else { UNSEEN };
    if let Some(Outcome::Conflict(_)) = send(Item { revision, ..held }, Edit::Put(document.into())).await? {
        return Err(format!("`{name}` exists with other settings, so the file's are kept as a conflict"));
    }
    let variables =
        Vec::from_iter(credentials.iter().map(|credential| credential.variable.as_str())).join(", ");
    for credential in credentials {
        without_problem(ask_own(question(&name, Action::PutCredential(credential))).await?)?;
    }
    let kept =
        if variables.is_empty() { variables } else { format!(", and kept only on your node: {variables}") };
    Ok(format!("Imported `{name}`{kept}"))
}
