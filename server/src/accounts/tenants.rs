//! The Tenants service: members, their roles, and invitations.

use belay_proto::{
    Empty, Invitation, InvitationList, Member, MemberList, Membership, Name, Ref, Role,
    tenants_server::Tenants,
};
use tonic::{Request, Response};

use super::{account, checked_name, devices, invitations};
use crate::{
    app::App,
    auth::Caller,
    changes::Write,
    db::Store,
    error::{Failure, Result, Rpc},
    prefix, recurrences, sources,
    wakeups::Topic,
    webhooks,
};

#[tonic::async_trait]
impl Tenants for App {
    async fn create(&self, request: Request<Name>) -> Rpc<Membership> {
        let (caller, wanted) = Caller::of(request)?;
        let name = checked_name("the tenant's name", &wanted.name)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        account::found_tenant(&mut store, &caller.id, &name).await?;
        let id = store.tenant().0.clone();
        store.commit().await?;
        Ok(Response::new(Membership { id, name, role: Role::Admin.into() }))
    }

    async fn rename(&self, request: Request<Name>) -> Rpc<Empty> {
        let (caller, wanted) = Caller::of(request)?;
        let name = checked_name("the tenant's name", &wanted.name)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        store.sql("UPDATE tenants SET name = $2 WHERE id = $1").text(&name).run().await?;
        store.commit().await?;
        Ok(Response::new(Empty {}))
    }

    async fn list_members(&self, request: Request<Empty>) -> Rpc<MemberList> {
        let (caller, _) = Caller::of(request)?;
        Ok(Response::new(MemberList { members: members(&mut self.db.read(&caller.tenant).await?).await? }))
    }

    async fn set_role(&self, request: Request<Member>) -> Rpc<Empty> {
        let (caller, wanted) = Caller::of(request)?;
        let role = known_role(wanted.role)?;
        let mut write = self.write(&caller.tenant).await?;
        let member = find_member(&mut write, &wanted.id).await?;
        let set = "UPDATE people SET role = $3 WHERE tenant_id = $1 AND id = $2";
        write.sql(set).bind(&member.id).bind(role as i64).run().await?;
        if role < member.role() {
            withdraw(&mut write, &member.id).await?;
        }
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }

    async fn remove_member(&self, request: Request<Ref>) -> Rpc<Empty> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let id = find_member(&mut write, &given.id).await?.id;
        write.sql("DELETE FROM people WHERE tenant_id = $1 AND id = $2").bind(&id).run().await?;
        withdraw(&mut write, &id).await?;
        recurrences::end_those_of(&mut write, &id).await?;
        sources::remove_those_of(&mut write, &id).await?;
        // This frees the address. A provider's account stays, or an allowed domain would let it straight back in.
        let unused =
            "DELETE FROM accounts WHERE id = $1 AND subject = '' AND id NOT IN (SELECT id FROM people)";
        write.across(unused).bind(&id).run().await?;
        devices::forget_revoked_nodes(&mut write).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }

    async fn invite(&self, request: Request<Invitation>) -> Rpc<Invitation> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(invitations::create(self, &caller, &wanted.email, known_role(wanted.role)?).await?))
    }

    async fn list_invitations(&self, request: Request<Empty>) -> Rpc<InvitationList> {
        let (caller, _) = Caller::of(request)?;
        let invitations = invitations::list(&mut self.db.read(&caller.tenant).await?).await?;
        Ok(Response::new(InvitationList { invitations }))
    }

    async fn revoke_invitation(&self, request: Request<Ref>) -> Rpc<Empty> {
        let (caller, given) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let names = |open: &Invitation| (open.id.clone(), vec![open.email.clone()]);
        let open = invitations::list(&mut store).await?;
        let id = prefix::named("invitation", "belay member invitations", &given.id, open, names)?.id;
        store.sql("DELETE FROM invitations WHERE tenant_id = $1 AND id = $2").bind(id).run().await?;
        store.commit().await?;
        Ok(Response::new(Empty {}))
    }
}

/// Follows a removal or a lower role: closes the person's streams, and ends what they held as an admin.
async fn withdraw(write: &mut Write, person: &str) -> Result<()> {
    if members(write).await?.iter().all(|member| member.role() != Role::Admin) {
        return Err(Failure::not_now("a tenant needs an admin: make someone else one first"));
    }
    write.sql("DELETE FROM invitations WHERE tenant_id = $1 AND inviter_id = $2").bind(person).run().await?;
    write
        .sql("UPDATE people SET local_node = '' WHERE tenant_id = $1 AND id = $2")
        .bind(person)
        .run()
        .await?;
    webhooks::pause_those_of(write, person).await?;
    write.wake(Topic::Access, person);
    Ok(())
}

pub async fn members(store: &mut Store) -> Result<Vec<Member>> {
    let list = "SELECT people.id, name, email, role FROM people JOIN accounts ON accounts.id = people.id
        WHERE tenant_id = $1 ORDER BY joined_at";
    let rows: Vec<(String, String, String, i64)> = store.sql(list).rows().await?;
    Ok(rows
        .into_iter()
        .map(|(id, name, email, role)| Member { id, name, email, role: role as i32 })
        .collect())
}

/// Takes a name, an e-mail address, an id or a unique prefix of one.
pub async fn find_member(store: &mut Store, given: &str) -> Result<Member> {
    let names = |member: &Member| (member.id.clone(), vec![member.name.clone(), member.email.clone()]);
    prefix::named("member", "belay member list", given, members(store).await?, names)
}

fn known_role(given: i32) -> Result<Role> {
    Role::try_from(given).map_err(|_| Failure::invalid("the role is unknown: choose viewer, member or admin"))
}
