//! What both APIs do with any request: sign-in, redirects, pages and entity tags.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use axum::{
    http::{StatusCode, request::Parts},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use belay_proto::ForgeKind;
use serde_json::{Value, json};

use crate::{Seen, TOKEN, World, github, gitlab};

pub struct Call<'a> {
    pub method: &'a str,
    /// What follows the API's root.
    pub path: Vec<&'a str>,
    pub body: Value,
    query: HashMap<String, String>,
}

pub enum Answer {
    One(Value),
    Created(Value),
    List(Vec<Value>),
    /// A list under this key of an object.
    Keyed(&'static str, Vec<Value>),
    Refusal(u16, Value),
    /// A job's log.
    Log(usize),
    /// The same call, with its first `usize` segments replaced.
    Moved(u16, usize, &'static str),
}

impl Call<'_> {
    pub fn query(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn text(&self, field: &str) -> String {
        self.body[field].as_str().unwrap_or_default().into()
    }
}

pub fn refusal(status: u16, message: &str) -> Answer {
    Answer::Refusal(status, json!({ "message": message }))
}

pub fn answer(world: &mut World, head: &Parts, body: &[u8]) -> Response {
    let path = head.uri.path();
    if let Some(rest) = path.strip_prefix("/acme/app").or(path.strip_prefix("/me/app")) {
        let rest = rest.trim_start_matches(".git").trim_start_matches('/');
        return world.repository.serve(path.starts_with("/me/"), rest, head, body);
    }
    let line = format!("{} {path}", head.method);
    let fault = world.faults.iter().find(|fault| line.contains(fault.at)).cloned();
    let response = match fault {
        Some(fault) => {
            fault.applies.then(|| api(world, head, body));
            (status(fault.status), AppendHeaders(fault.headers)).into_response()
        }
        None => api(world, head, body),
    };
    let had_token = head.headers.contains_key("authorization");
    world.requests.push(Seen { line, status: response.status().as_u16(), had_token });
    response
}

fn api(world: &mut World, head: &Parts, body: &[u8]) -> Response {
    if let Some(job) = head.uri.path().strip_prefix("/logs/") {
        return world.jobs[job.parse::<usize>().unwrap() - 1].log.clone().into_response();
    }
    let (root, route): (_, fn(&mut World, &Call) -> Option<Answer>) = match world.kind {
        ForgeKind::Github => ("/api/v3/", github::route),
        ForgeKind::Gitlab => ("/api/v4/", gitlab::route),
    };
    let Some(path) = head.uri.path().strip_prefix(root) else { return status(404).into_response() };
    let query = head.uri.query().unwrap_or_default();
    let call = Call {
        method: head.method.as_str(),
        path: path.split('/').collect(),
        body: serde_json::from_slice(body).unwrap_or_default(),
        query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
    };
    let answer = match head.headers.get("authorization") {
        _ if !head.headers.contains_key("user-agent") => refusal(403, "A User-Agent header is required"),
        Some(given) if *given == format!("Bearer {TOKEN}") => {
            route(world, &call).unwrap_or_else(|| refusal(404, "Not Found"))
        }
        _ => refusal(401, "Bad credentials"),
    };
    let here = format!("{}{root}", world.url);
    let paged = |items| page(&call, &format!("{here}{path}"), items);
    let (value, link) = match answer {
        Answer::One(value) => (value, None),
        Answer::List(items) => paged(items),
        Answer::Keyed(key, items) => {
            let (total, (items, link)) = (items.len(), paged(items));
            (json!({ "total_count": total, key: items }), link)
        }
        Answer::Created(value) => return (status(201), value.to_string()).into_response(),
        Answer::Refusal(code, value) => return (status(code), value.to_string()).into_response(),
        Answer::Log(job) => {
            return (status(302), Redirect::temporary(&format!("{}/logs/{job}", world.storage)))
                .into_response();
        }
        Answer::Moved(code, segments, to) => {
            let path = [&[to], &call.path[segments..]].concat().join("/");
            return (status(code), Redirect::temporary(&format!("{here}{path}?{query}"))).into_response();
        }
    };
    let (text, mut hasher) = (value.to_string(), DefaultHasher::new());
    text.hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    if head.headers.get("if-none-match").is_some_and(|known| *known == tag) {
        return status(304).into_response();
    }
    ([("etag", tag)], AppendHeaders(link.map(|link| ("link", link))), text).into_response()
}

fn page(call: &Call, url: &str, items: Vec<Value>) -> (Value, Option<String>) {
    let size = call.query("per_page").parse().unwrap_or(20).min(100);
    let number: usize = call.query("page").parse().unwrap_or(1);
    let link = |page: usize, relation: &str| {
        let mut query: Vec<_> = call.query.clone().into_iter().filter(|(name, _)| name != "page").collect();
        query.push(("page".into(), page.to_string()));
        query.sort();
        format!("<{}>; rel=\"{relation}\"", url::Url::parse_with_params(url, query).unwrap())
    };
    let links =
        (items.len() > number * size).then(|| [link(1, "first"), link(number + 1, "next")].join(", "));
    (items.into_iter().skip((number - 1) * size).take(size).collect(), links)
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap()
}
