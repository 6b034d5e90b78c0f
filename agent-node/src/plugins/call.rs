//! A message that begins with `/NAME` calls a skill, such as a plugin's command. The node fills that in, so it works
//! the same on every backend.

use std::{fs, path::Path};

use belay_import::{command, part_name, plain_name};
use belay_proto::catalog::skill::FILE;

pub struct Call {
    pub skill: String,
    /// What the agent gets in place of the message.
    pub text: String,
}

impl Call {
    /// `skills` is the session's folder of them.
    pub fn read(skills: Option<&Path>, message: &str) -> Option<Self> {
        let line = message.strip_prefix('/')?.lines().next()?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let skill = match name.split_once(':') {
            // A message may also begin with a path.
            _ if name.contains('/') => return None,
            Some((plugin, part)) => part_name(plugin, part),
            None => plain_name(name),
        };
        let folder = skills?.join(&skill);
        let instructions = command::called(&fs::read_to_string(folder.join(FILE)).ok()?, arguments.trim());
        let text = format!(
            "This message calls the skill `{skill}`:\n\n{message}\n\nFollow its instructions. Its other files are in \
             {}.\n\n{instructions}",
            folder.canonicalize().ok()?.display()
        );
        Some(Self { skill, text })
    }
}
