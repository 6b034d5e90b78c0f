//! Carries `belay voice toggle` to a page. Audio needs nothing here: it passes through like any other query.

use belay_proto::{Query, Reply, VoiceQuery, VoiceToggle, change, query, reply, voice_query};

use super::queries;
use crate::{app::App, auth::Caller, error::Result};

pub async fn ask(app: &App, caller: &Caller, node: &str, voice: VoiceQuery) -> Result<Reply> {
    let toggled = if let Some(voice_query::Body::Toggle(mode)) = voice.body { Some(mode) } else { None };
    let reply =
        queries::ask(app, &caller.tenant, node, Query { body: Some(query::Body::Voice(voice)) }).await?;
    if let (Some(mode), Some(reply::Body::Text(page_id))) = (toggled, &reply.body) {
        let toggle = VoiceToggle { person_id: caller.person.clone(), page_id: page_id.clone(), mode };
        let mut write = app.write(&caller.tenant).await?;
        write.announce(change::Body::VoiceToggle(toggle));
        write.commit().await?;
    }
    Ok(reply)
}
