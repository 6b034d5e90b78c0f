//! Requests for every RPC, made from the descriptor set, so that a new RPC is walked with no change here.

use std::collections::{BTreeMap, BTreeSet};

use prost::{Message, encoding};
use prost_types::{
    DescriptorProto, FileDescriptorSet,
    field_descriptor_proto::{Label, Type},
};

/// More than any message has alternatives in one `oneof`.
const ALTERNATIVES: usize = 32;

pub struct Rpc {
    /// Such as `Tasks/Get`.
    pub name: String,
    pub streams: bool,
    pub requests: BTreeSet<Vec<u8>>,
}

/// The ids to try, by the name of the field that takes each. A field named `id` gets each in turn.
pub type Ids = BTreeMap<&'static str, String>;

struct Filling<'a> {
    messages: &'a BTreeMap<String, DescriptorProto>,
    ids: &'a Ids,
    id: &'a str,
    alternative: usize,
    /// Leaves out what is optional, which could get a request refused before it is looked at.
    sparse: bool,
}

pub fn all(ids: &Ids) -> Vec<Rpc> {
    let files = FileDescriptorSet::decode(belay_proto::DESCRIPTOR_SET).unwrap().file;
    let mut messages = BTreeMap::new();
    files.iter().for_each(|file| index(&format!(".{}", file.package()), &file.message_type, &mut messages));
    let mut rpcs = Vec::new();
    for service in files.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            let mut requests = BTreeSet::from([Vec::new()]);
            for (id, alternative) in ids.values().flat_map(|id| (0..ALTERNATIVES).map(move |at| (id, at))) {
                let filling = |sparse| Filling { messages: &messages, ids, id, alternative, sparse };
                requests.extend([true, false].map(|sparse| filling(sparse).encode(method.input_type(), 4)));
            }
            let name = format!("{}/{}", service.name(), method.name());
            rpcs.push(Rpc { name, streams: method.server_streaming(), requests });
        }
    }
    rpcs.sort_by_key(|rpc| rpc.name == "Accounts/SignOut");
    rpcs
}

fn index(scope: &str, declared: &[DescriptorProto], messages: &mut BTreeMap<String, DescriptorProto>) {
    for message in declared {
        let name = format!("{scope}.{}", message.name());
        index(&name, &message.nested_type, messages);
        messages.insert(name, message.clone());
    }
}

impl Filling<'_> {
    fn encode(&self, message: &str, depth: u8) -> Vec<u8> {
        let (fields, mut bytes) = (&self.messages[message].field, Vec::new());
        for field in fields {
            let rivals: Vec<_> =
                fields.iter().filter(|other| other.oneof_index == field.oneof_index).collect();
            let passed_over = field.oneof_index.is_some() && rivals[self.alternative % rivals.len()] != field;
            let optional = field.label() == Label::Repeated
                || ["repos", "base", "run"].contains(&field.name())
                || field.proto3_optional()
                || field.r#type() == Type::Enum;
            if passed_over || (self.sparse && optional) {
                continue;
            }
            let tag = field.number() as u32;
            match field.r#type() {
                Type::String => encoding::string::encode(tag, &self.text(field.name()), &mut bytes),
                Type::Message if depth > 0 => {
                    encoding::bytes::encode(tag, &self.encode(field.type_name(), depth - 1), &mut bytes)
                }
                Type::Bool if field.name() != "deleted" => encoding::bool::encode(tag, &true, &mut bytes),
                Type::Enum => encoding::int32::encode(tag, &(self.alternative as i32 % 5), &mut bytes),
                Type::Uint64 if matches!(field.name(), "seq" | "part") => {
                    encoding::uint64::encode(tag, &(1 << 40), &mut bytes)
                }
                _ => {}
            }
        }
        bytes
    }

    fn text(&self, field: &str) -> String {
        match field {
            "id" | "code" | "after" | "invitation" | "raw_stream" | "screen" | "open_terminal"
            | "remove_secret" | "remove_login" => self.id.into(),
            "page" | "verdict" | "agent" if self.sparse => String::new(),
            "repos" => "/walk".into(),
            name => self
                .ids
                .get(name.trim_end_matches('s').trim_end_matches("_id"))
                .map_or("walk", String::as_str)
                .into(),
        }
    }
}
