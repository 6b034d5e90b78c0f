//! Web Push: the Push service, and the way from an event to a device's push service.

mod deliver;
mod enqueue;
mod message;
mod target;
mod vapid;

use belay_proto::{Empty, PushDevice, PushStatus, PushSubscription, Ref, push_server::Push};
use tonic::{Request, Response};

pub use self::{
    deliver::Deliver,
    enqueue::{Enqueue, approvers, remind},
};
use self::{enqueue::Topic, target::Target, vapid::Identity};
use crate::{
    app::App,
    auth::Caller,
    db::Store,
    error::{Failure, Result, Rpc},
    ids::new_id,
};

#[tonic::async_trait]
impl Push for App {
    async fn status(&self, request: Request<Empty>) -> Rpc<PushStatus> {
        status(self, &Caller::of(request)?.0).await
    }

    async fn subscribe(&self, request: Request<PushSubscription>) -> Rpc<PushStatus> {
        let (caller, wanted) = Caller::of(request)?;
        let target = Target::parse(&wanted.json)?;
        let unusable = |why| Failure::invalid(format!("the push service cannot be used: {why}"));
        self.outbound.check(target.endpoint.as_str()).map_err(unusable)?;
        let target = target.to_json();
        let mut store = self.db.begin(&caller.tenant).await?;
        // A browser that signs in again is a new device with the old subscription.
        let earlier = "DELETE FROM push_subscriptions WHERE target = $1 AND device_id <> $2";
        store.across(earlier).bind(&target).bind(&caller.device).run().await?;
        let save =
            "INSERT INTO push_subscriptions (device_id, target, requests_only, state, problem, tried_at, retry_at)
            VALUES ($1, $2, $3, 0, '', 0, 0) ON CONFLICT (device_id) DO UPDATE SET requests_only = $3";
        store.across(save).bind(&caller.device).bind(&target).flag(wanted.requests_only).run().await?;
        let renew =
            "UPDATE push_subscriptions SET target = $2, state = 0, problem = '', tried_at = 0, retry_at = 0
            WHERE device_id = $1 AND target <> $2";
        store.across(renew).bind(&caller.device).bind(&target).run().await?;
        store.commit().await?;
        status(self, &caller).await
    }

    async fn unsubscribe(&self, request: Request<Ref>) -> Rpc<PushStatus> {
        let (caller, device) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let device = own_device(&mut store, &caller, &device.id).await?;
        let remove = "DELETE FROM push_subscriptions WHERE device_id = $1";
        store.across(remove).bind(&device.device_id).run().await?;
        store.commit().await?;
        status(self, &caller).await
    }

    async fn send_test(&self, request: Request<Ref>) -> Rpc<PushStatus> {
        let (caller, device) = Caller::of(request)?;
        let mut store = self.db.begin(&caller.tenant).await?;
        let device = own_device(&mut store, &caller, &device.id).await?;
        if device.waiting > 0 {
            return Err(Failure::not_now("a push to that device is on its way: wait for its outcome").into());
        }
        enqueue::add(&mut store, &device.device_id, &new_id(), &Topic::default()).await?;
        store.commit().await?;
        status(self, &caller).await
    }
}

async fn status(app: &App, caller: &Caller) -> Rpc<PushStatus> {
    let devices = devices(&mut app.db.read(&caller.tenant).await?, caller).await?;
    Ok(Response::new(PushStatus { public_key: Identity::of(app)?.public_key, devices }))
}

async fn devices(store: &mut Store, caller: &Caller) -> Result<Vec<PushDevice>> {
    let list = "SELECT devices.id, name, requests_only, state, problem, tried_at,
            (SELECT COUNT(*) FROM pushes WHERE pushes.device_id = devices.id AND done = 0)
        FROM push_subscriptions JOIN devices ON devices.id = push_subscriptions.device_id
        WHERE devices.tenant_id = $1 AND person_id = $2 ORDER BY created_at";
    type Row = (String, String, i64, i64, String, i64, i64);
    let device = |(device_id, name, requests_only, state, problem, tried_at, waiting): Row| PushDevice {
        current: device_id == caller.device,
        requests_only: requests_only == 1,
        state: state as i32,
        waiting: waiting as u32,
        device_id,
        name,
        problem,
        tried_at,
    };
    Ok(store.sql(list).bind(&caller.person).rows().await?.into_iter().map(device).collect())
}

async fn own_device(store: &mut Store, caller: &Caller, id: &str) -> Result<PushDevice> {
    let found = devices(store, caller).await?.into_iter().find(|device| device.device_id == id);
    found.ok_or_else(|| Failure::not_found("no such device of yours has notifications on: see Settings"))
}
