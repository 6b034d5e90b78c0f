//! The Transcripts service, over stored parts and the events that are not stored yet.

mod commit;
mod feed;
mod parts;
mod publish;
pub mod retention;

use belay_proto::{Cursor, Events, Page, PageRequest, transcripts_server::Transcripts};
use tonic::{Request, Response};

pub use self::{
    feed::{Feeds, follow},
    parts::{before, last_words},
    publish::publish,
};
use crate::{
    app::{App, Replies},
    auth::Caller,
    error::Rpc,
    privacy,
};

#[tonic::async_trait]
impl Transcripts for App {
    type FollowStream = Replies<Events>;

    async fn page(&self, request: Request<PageRequest>) -> Rpc<Page> {
        let (caller, wanted) = Caller::of(request)?;
        let mut store = self.db.read(&caller.tenant).await?;
        let session = privacy::session(&mut store, &caller, &wanted.session_id).await?;
        Ok(Response::new(parts::before(&mut store, &session.id, wanted.before_part).await?))
    }

    async fn follow(&self, request: Request<Cursor>) -> Rpc<Self::FollowStream> {
        let (caller, cursor) = Caller::of(request)?;
        Ok(Response::new(self.replies(privacy::follow(self, &caller, cursor).await?)))
    }
}
