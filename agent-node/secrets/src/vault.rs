//! The store of secrets and agent logins. Each value stays in the sealed box that it arrived in.

mod forges;

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use belay_proto::{LoginKind, Secret, seal::seal};
use crypto_box::SecretKey;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::{
    Error, MAX_VALUE_BYTES, Result,
    key::{KeyRecord, write_private},
    rules,
};

const FILE: &str = "vault.json";

/// An agent's credential, which may be sent only to `origin`.
#[derive(Clone, Debug)]
pub struct Login {
    pub kind: LoginKind,
    pub origin: String,
    pub value: SecretString,
}

pub struct Vault {
    dir: PathBuf,
    key: SecretKey,
    contents: Mutex<Contents>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Contents {
    key: KeyRecord,
    secrets: BTreeMap<String, StoredSecret>,
    logins: BTreeMap<String, StoredLogin>,
    /// The credentials of MCP servers, which cannot be granted to an agent.
    #[serde(default)]
    mcp: BTreeMap<String, Value>,
    #[serde(default)]
    forges: BTreeMap<String, forges::StoredToken>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredSecret {
    env: String,
    description: String,
    #[serde(flatten)]
    value: Value,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredLogin {
    kind: i32,
    origin: String,
    #[serde(flatten)]
    value: Value,
}

#[derive(Clone, Serialize, Deserialize)]
struct Value {
    sealed: String,
    /// Opened once, since every model request needs its login.
    #[serde(skip)]
    plain: SecretString,
}

impl Vault {
    /// Opens the vault in `dir`, or makes it. `use_keyring` matters only then: the key never moves.
    pub fn open(dir: &Path, use_keyring: bool) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(Error::io(dir))?;
        // Two first starts must not each make a key.
        let lock = File::open(dir).map_err(Error::io(dir))?;
        lock.lock().map_err(Error::io(dir))?;
        let path = dir.join(FILE);
        let (key, contents) = match fs::read(&path) {
            Ok(bytes) => Contents::load(dir, &bytes)?,
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let (record, key) = KeyRecord::create(dir, use_keyring)?;
                let contents = Contents {
                    key: record,
                    secrets: BTreeMap::new(),
                    logins: BTreeMap::new(),
                    mcp: BTreeMap::new(),
                    forges: BTreeMap::new(),
                };
                contents.save(dir)?;
                (key, contents)
            }
            Err(cause) => return Err(Error::Io { path, cause }),
        };
        Ok(Self { dir: dir.to_owned(), key, contents: Mutex::new(contents) })
    }

    /// The key to give to [`belay_proto::seal::seal`].
    pub fn public_key(&self) -> Vec<u8> {
        self.key.public_key().as_bytes().to_vec()
    }

    /// Opens a text that is not to be kept, such as a file with credentials in it.
    pub fn unseal(&self, sealed: &[u8]) -> Result<SecretString> {
        unseal(&self.key, sealed)
    }

    /// Says where the private key is kept.
    pub fn key_store(&self) -> String {
        self.contents().key.describe(&self.dir)
    }

    /// Adds a secret, or replaces the one of that name.
    pub fn put_secret(&self, secret: Secret, sealed: &[u8]) -> Result<()> {
        let value = Value::open(&self.key, sealed)?;
        rules::check_secret(&secret, value.plain.expose_secret())?;
        let Secret { name, env, description } = secret;
        self.change(|contents| contents.secrets.insert(name, StoredSecret { env, description, value }))?;
        Ok(())
    }

    pub fn remove_secret(&self, name: &str) -> Result<()> {
        let removed = self.change(|contents| contents.secrets.remove(name))?;
        removed.map(drop).ok_or_else(|| Error::UnknownSecret(name.to_owned()))
    }

    /// In order of name.
    pub fn secrets(&self) -> Vec<Secret> {
        self.contents().secrets.iter().map(|(name, stored)| stored.describe(name)).collect()
    }

    pub fn secret(&self, name: &str) -> Option<(Secret, SecretString)> {
        self.contents().secrets.get(name).map(|stored| (stored.describe(name), stored.value.plain.clone()))
    }

    pub fn put_login(&self, agent_id: &str, kind: LoginKind, origin: String, sealed: &[u8]) -> Result<()> {
        let value = Value::open(&self.key, sealed)?;
        rules::check_login(value.plain.expose_secret())?;
        let login = StoredLogin { kind: kind.into(), origin, value };
        self.change(|contents| contents.logins.insert(agent_id.to_owned(), login)).map(drop)
    }

    /// For a login that arose on the node.
    pub fn keep_login(&self, agent_id: &str, Login { kind, origin, value }: Login) -> Result<()> {
        let sealed = seal(&self.public_key(), value.expose_secret()).map_err(|_| Error::WrongKey)?;
        self.put_login(agent_id, kind, origin, &sealed)
    }

    /// Replaces a value that the provider has renewed, for each agent that still has it.
    pub fn renew_logins(&self, old: &SecretString, new: &SecretString) -> Result<()> {
        let sealed = seal(&self.public_key(), new.expose_secret()).map_err(|_| Error::WrongKey)?;
        let value = Value::open(&self.key, &sealed)?;
        self.change(|contents| {
            let logins = contents.logins.values_mut();
            let holders =
                logins.filter(|login| rules::trim(login.value.plain.expose_secret()) == old.expose_secret());
            holders.for_each(|login| login.value = value.clone());
        })
    }

    /// Succeeds also when the agent has none.
    pub fn remove_login(&self, agent_id: &str) -> Result<()> {
        self.change(|contents| contents.logins.remove(agent_id)).map(drop)
    }

    pub fn login(&self, agent_id: &str) -> Option<Login> {
        let contents = self.contents();
        let stored = contents.logins.get(agent_id)?;
        Some(Login {
            kind: stored.kind.try_into().ok()?,
            origin: stored.origin.clone(),
            value: rules::trim(stored.value.plain.expose_secret()).into(),
        })
    }

    pub fn login_ids(&self) -> Vec<String> {
        self.contents().logins.keys().cloned().collect()
    }

    pub fn put_mcp_value(&self, key: &str, sealed: &[u8]) -> Result<()> {
        let value = Value::open(&self.key, sealed)?;
        rules::check_text(value.plain.expose_secret())?;
        self.change(|contents| contents.mcp.insert(key.to_owned(), value)).map(drop)
    }

    /// For a value that arose on the node.
    pub fn keep_mcp_value(&self, key: &str, plain: &str) -> Result<()> {
        self.put_mcp_value(key, &seal(&self.public_key(), plain).map_err(|_| Error::WrongKey)?)
    }

    pub fn remove_mcp_values(&self, goes: impl Fn(&str) -> bool) -> Result<()> {
        self.change(|contents| contents.mcp.retain(|key, _| !goes(key)))
    }

    pub fn mcp_value(&self, key: &str) -> Option<SecretString> {
        self.contents().mcp.get(key).map(|value| rules::trim(value.plain.expose_secret()).into())
    }

    pub fn mcp_keys(&self) -> Vec<String> {
        self.contents().mcp.keys().cloned().collect()
    }

    /// Every secret and login, for a [`crate::Masker`].
    pub fn values(&self) -> Vec<SecretString> {
        self.contents().values().map(|value| value.plain.clone()).collect()
    }

    fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// An edit takes effect only once it is on disk.
    fn change<T>(&self, edit: impl FnOnce(&mut Contents) -> T) -> Result<T> {
        let mut current = self.contents();
        let mut next = current.clone();
        let outcome = edit(&mut next);
        next.save(&self.dir)?;
        *current = next;
        Ok(outcome)
    }
}

impl Contents {
    fn load(dir: &Path, bytes: &[u8]) -> Result<(SecretKey, Self)> {
        let damaged = |cause| Error::Damaged { path: dir.join(FILE), cause };
        let mut contents: Self = serde_json::from_slice(bytes).map_err(|error| damaged(error.to_string()))?;
        let key = contents.key.load(dir)?;
        for value in contents.values() {
            let opened = hex::decode(&value.sealed).ok().and_then(|sealed| Value::open(&key, &sealed).ok());
            *value = opened.ok_or_else(|| damaged("a value cannot be decrypted".into()))?;
        }
        Ok((key, contents))
    }

    fn save(&self, dir: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(self).map_err(|error| Error::io(dir)(error.into()))?;
        write_private(dir, FILE, &json)
    }

    fn values(&mut self) -> impl Iterator<Item = &mut Value> {
        let secrets = self.secrets.values_mut().map(|secret| &mut secret.value);
        let secrets = secrets.chain(self.forges.values_mut().map(|token| &mut token.value));
        secrets.chain(self.logins.values_mut().map(|login| &mut login.value)).chain(self.mcp.values_mut())
    }
}

impl StoredSecret {
    fn describe(&self, name: &str) -> Secret {
        Secret { name: name.to_owned(), env: self.env.clone(), description: self.description.clone() }
    }
}

fn unseal(key: &SecretKey, sealed: &[u8]) -> Result<SecretString> {
    let bytes = key.unseal(sealed).map_err(|_| Error::WrongKey)?;
    Ok(String::from_utf8(bytes).map_err(|_| Error::NotText)?.into())
}

impl Value {
    fn open(key: &SecretKey, sealed: &[u8]) -> Result<Self> {
        if sealed.len() > MAX_VALUE_BYTES + crypto_box::SEALBYTES {
            return Err(Error::TooLong);
        }
        Ok(Self { sealed: hex::encode(sealed), plain: unseal(key, sealed)? })
    }
}
