//! The catalog: agents, skills, MCP servers and the team's policy, as numbered revisions that nodes replicate.

mod author;
mod conflicts;
mod edits;
mod items;
mod replicas;

use belay_proto::{
    Conflict, ConflictList, Empty, Item, ItemKey, ItemPage, ListItems, Proposals, Receipts, Ref, Resolution,
    catalog::documents, catalog_server::Catalog,
};
use tonic::{Request, Response};

use self::edits::Source;
pub use self::{
    author::Author,
    conflicts::keep_for_review,
    edits::{PolicyCheck, edit_now},
    items::{announce, get, head, owner, set_origin, summaries, summary},
    replicas::{follow, take_outbox},
};
use crate::{
    app::App,
    auth::Caller,
    error::{Failure, Rpc},
};

#[tonic::async_trait]
impl Catalog for App {
    async fn list(&self, request: Request<ListItems>) -> Rpc<ItemPage> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(
            items::summaries(&mut self.db.read(&caller.tenant).await?, &caller.id, wanted).await?,
        ))
    }

    async fn get(&self, request: Request<ItemKey>) -> Rpc<Item> {
        let (caller, key) = Caller::of(request)?;
        documents::check_key(&key).map_err(Failure::from)?;
        Ok(Response::new(items::get(&mut self.db.read(&caller.tenant).await?, &caller.id, &key).await?))
    }

    async fn propose(&self, request: Request<Proposals>) -> Rpc<Receipts> {
        let (caller, proposals) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let author = Author::of(&caller);
        let receipts = edits::propose_all(&mut write, &author, proposals, Source::Client).await?;
        write.commit().await?;
        Ok(Response::new(receipts))
    }

    async fn conflicts(&self, request: Request<Empty>) -> Rpc<ConflictList> {
        let (caller, _) = Caller::of(request)?;
        let store = &mut self.db.read(&caller.tenant).await?;
        let reader = Author::of(&caller);
        Ok(Response::new(ConflictList { conflicts: conflicts::list(store, &reader).await? }))
    }

    async fn get_conflict(&self, request: Request<Ref>) -> Rpc<Conflict> {
        let (caller, wanted) = Caller::of(request)?;
        let store = &mut self.db.read(&caller.tenant).await?;
        let reader = Author::of(&caller);
        Ok(Response::new(conflicts::find(store, &reader, &wanted.id).await?))
    }

    async fn resolve(&self, request: Request<Resolution>) -> Rpc<Empty> {
        let (caller, resolution) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let author = Author::of(&caller);
        conflicts::resolve(&mut write, &author, resolution).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }
}

impl From<documents::Invalid> for Failure {
    fn from(invalid: documents::Invalid) -> Self {
        Self::invalid(invalid.0)
    }
}
