use belay_proto::*;
use futures::{SinkExt, StreamExt};
use prost::Message as _;
use reqwest::{Client, Response, StatusCode, redirect::Policy};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{self, Message, client::IntoClientRequest},
};

use crate::{
    fake_node::{notice, text},
    rig::{Rig, ok},
};

on_both_databases!(
    a_sign_in_link_works_once_and_expires,
    another_site_cannot_open_a_sign_in_link,
    only_the_servers_own_pages_can_call_it,
    the_socket_carries_changes_and_followed_transcripts,
    the_client_is_served_with_a_strict_policy_and_cached,
    readiness_follows_the_database,
);

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub fn browser() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build().unwrap()
}

async fn get(url: String) -> Response {
    browser().get(url).send().await.unwrap()
}

fn header<'a>(response: &'a Response, name: &str) -> &'a str {
    response.headers().get(name).map_or("", |value| value.to_str().unwrap())
}

async fn cookie(rig: &Rig) -> String {
    let response = get(rig.access.sign_in_link.clone()).await;
    header(&response, "set-cookie").split(';').next().unwrap().to_owned()
}

async fn who_am_i(rig: &Rig, origin: &str, cookie: &str) -> Response {
    let call = browser().post(format!("{}/belay.v1.Accounts/WhoAmI", rig.url)).body(vec![0; 5]);
    let call = call.header("content-type", "application/grpc-web+proto").header("origin", origin);
    call.header("cookie", format!("other=é; {cookie}").as_bytes()).send().await.unwrap()
}

async fn open_socket(rig: &Rig, origin: &str, cookie: &str) -> Result<Socket, StatusCode> {
    let mut request = format!("{}/live", rig.url.replace("http", "ws")).into_client_request().unwrap();
    request.headers_mut().insert("origin", origin.parse().unwrap());
    request.headers_mut().insert("cookie", cookie.parse().unwrap());
    match tokio_tungstenite::connect_async(request).await {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(response)) => Err(response.status()),
        Err(error) => panic!("{error}"),
    }
}

async fn next(socket: &mut Socket) -> server_frame::Body {
    loop {
        let frame = ServerFrame::decode(socket.next().await.unwrap().unwrap().into_data()).unwrap();
        match frame.body.unwrap() {
            server_frame::Body::Beat(_) => {}
            body => return body,
        }
    }
}

async fn another_site_cannot_open_a_sign_in_link(rig: &mut Rig) {
    for own in ["none", "same-origin"] {
        let link = rig.url.clone() + &ok(rig.accounts().create_sign_in_link(Empty {}).await).path;
        let from = async |site| browser().get(&link).header("sec-fetch-site", site).send().await.unwrap();
        for site in ["cross-site", "same-site"] {
            let page = from(site).await;
            assert_eq!((page.status(), header(&page, "set-cookie")), (StatusCode::FORBIDDEN, ""));
            assert!(page.text().await.unwrap().contains("address bar"));
        }
        assert_eq!(from(own).await.status(), StatusCode::SEE_OTHER);
    }
}

async fn a_sign_in_link_works_once_and_expires(rig: &mut Rig) {
    let code = rig.access.sign_in_link.split_once("code=").unwrap().1;
    let mut database = rig.place.connect().await;
    let stored: String =
        sqlx::query_scalar("SELECT hash FROM sign_in_codes").fetch_one(&mut database).await.unwrap();
    assert!(!stored.contains(code));

    let first = get(rig.access.sign_in_link.clone()).await;
    assert_eq!((first.status(), header(&first, "location")), (StatusCode::SEE_OTHER, "/"));
    assert!(header(&first, "set-cookie").ends_with("HttpOnly; SameSite=Strict"));

    let another = async || rig.url.clone() + &ok(rig.accounts().create_sign_in_link(Empty {}).await).path;
    assert_eq!(get(another().await).await.status(), StatusCode::SEE_OTHER);
    let used = get(rig.access.sign_in_link.clone()).await;
    let late = another().await;
    rig.place.execute("UPDATE sign_in_codes SET expires_at = 1").await;
    for spent in [used, get(late).await, get(format!("{}/sign-in?code=%00", rig.url)).await] {
        assert_eq!((spent.status(), header(&spent, "set-cookie")), (StatusCode::GONE, ""));
        assert!(spent.text().await.unwrap().contains("belay sign-in"));
    }
}

async fn only_the_servers_own_pages_can_call_it(rig: &mut Rig) {
    let cookie = cookie(rig).await;
    let reply = who_am_i(rig, &rig.url, &cookie).await.bytes().await.unwrap();
    let me = ok(rig.accounts().who_am_i(Empty {}).await).encode_to_vec();
    assert_eq!(reply[5..5 + me.len()], me);
    assert_eq!(header(&who_am_i(rig, &rig.url, "").await, "grpc-status"), "16");
    assert_eq!(open_socket(rig, &rig.url, "").await.err(), Some(StatusCode::UNAUTHORIZED));

    let longer = format!("{}.example.com", rig.url);
    for origin in ["https://example.com", "http://127.0.0.1:1", "http://127.0.0.1", "null", "", &longer] {
        assert_eq!(who_am_i(rig, origin, &cookie).await.status(), StatusCode::FORBIDDEN, "{origin}");
        assert_eq!(open_socket(rig, origin, &cookie).await.err(), Some(StatusCode::FORBIDDEN), "{origin}");
    }
}

async fn the_socket_carries_changes_and_followed_transcripts(rig: &mut Rig) {
    let (mut node, _, session) = rig.working().await;
    let stored = node.emit(&session, [notice("seen"), notice("missed")]).await;
    let mut socket = open_socket(rig, &rig.url, &cookie(rig).await).await.unwrap();
    let change = |body| server_frame::Body::Change(Change { body: Some(body) });
    let events = |events| server_frame::Body::Events(Events { session_id: session.clone(), events });
    let frame = |body| Message::binary(ClientFrame { body: Some(body) }.encode_to_vec());
    let follow = |id: &str, after| frame(client_frame::Body::Follow(Cursor { session_id: id.into(), after }));
    assert_eq!(next(&mut socket).await, change(change::Body::Reload(Empty {})));

    socket.send(follow("unknown", 0)).await.unwrap();
    socket.send(follow(&session, 1)).await.unwrap();
    assert_eq!(next(&mut socket).await, events(stored[1..].to_vec()));
    let live = node.emit(&session, [text("live")]).await;
    assert_eq!(next(&mut socket).await, events(live));

    // The pong shows that the server has read the frame before it.
    socket.send(frame(client_frame::Body::Unfollow(session.clone()))).await.unwrap();
    socket.send(Message::Ping("".into())).await.unwrap();
    assert!(socket.next().await.unwrap().unwrap().is_pong());
    node.emit(&session, [text("unheard")]).await;
    let task = rig.add_task("Another", false).await;
    assert_eq!(next(&mut socket).await, change(change::Body::Task(task)));

    rig.stop().await;
    assert!(!matches!(socket.next().await, Some(Ok(Message::Binary(_)))));
}

async fn the_client_is_served_with_a_strict_policy_and_cached(rig: &mut Rig) {
    for (path, kind) in [
        ("/", "text/html"),
        ("/tasks/0123", "text/html"),
        ("/app.js", "text/javascript"),
        ("/app.css", "text/css"),
        ("/app_bg.wasm", "application/wasm"),
        ("/split_later.wasm", "application/wasm"),
    ] {
        let first = get(format!("{}{path}", rig.url)).await;
        assert!(
            first.status() == StatusCode::OK && header(&first, "content-type").starts_with(kind),
            "{path}"
        );
        let policy = header(&first, "content-security-policy");
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe-inline"));
        assert_eq!(
            (header(&first, "x-content-type-options"), header(&first, "referrer-policy")),
            ("nosniff", "no-referrer")
        );
        let again = browser().get(first.url().clone()).header("if-none-match", header(&first, "etag"));
        assert_eq!(again.send().await.unwrap().status(), StatusCode::NOT_MODIFIED);
    }
    assert_eq!(get(format!("{}/missing.js", rig.url)).await.status(), StatusCode::NOT_FOUND);
}

async fn readiness_follows_the_database(rig: &mut Rig) {
    let status = async |path| get(format!("{}/{path}", rig.url)).await.status().as_u16();
    assert_eq!((status("healthz").await, status("readyz").await), (200, 200));
    rig.place.execute("ALTER TABLE tenants RENAME TO away").await;
    assert_eq!((status("healthz").await, status("readyz").await), (200, 503));
}
