//! Reads a `.mcp.json` for a browser. It comes sealed and its credentials go back sealed, so the server sees none.

use std::path::Path;

use belay_import::{Invalid, credentials, mcp::Entry};
use belay_proto::{
    ItemKey, ItemKind, McpCredential, McpFile,
    catalog::documents::{self, McpServer},
    mcp_file::Server,
    seal::seal,
};
use belay_secrets::Vault;
use secrecy::ExposeSecret;

use crate::Result;

pub fn read_file(vault: &Vault, sealed: &[u8]) -> Result<McpFile> {
    let entries = belay_import::mcp::read(vault.unseal(sealed)?.expose_secret(), Path::new(""));
    let mut file = McpFile::default();
    for Entry { given, name, server } in
        entries.map_err(|why| Invalid(format!("cannot import the file: {why}")))?
    {
        let server = server.unwrap_or_else(|| Err(Invalid("it is disabled".into())));
        match server.and_then(|server| split(&vault.public_key(), name, server)) {
            Ok(server) => file.servers.push(server),
            Err(why) => file.problems.push(format!("`{given:.100}`: {why}")),
        }
    }
    Ok(file)
}

fn split(key: &[u8], name: String, mut server: McpServer) -> Result<Server, Invalid> {
    let sealed = |(variable, value): (String, String)| {
        let sealed_value = seal(key, &value).map_err(|error| Invalid(error.to_string()))?;
        Ok(McpCredential { variable, sealed_value })
    };
    let credentials =
        credentials::take_from(&mut server).into_iter().map(sealed).collect::<Result<_, Invalid>>()?;
    documents::check(&ItemKey::new(ItemKind::McpServer, &name, true), &server.document().into())?;
    Ok(Server { name, document: server.document(), credentials })
}
