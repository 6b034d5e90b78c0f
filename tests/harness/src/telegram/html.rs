//! The Bot API's HTML style: a few tags, and `<`, `>` and `&` otherwise only as entities.

const TAGS: &str = "b strong i em u ins s strike del span tg-spoiler a tg-emoji code pre blockquote";
const ENTITIES: [(&str, char); 4] = [("&lt;", '<'), ("&gt;", '>'), ("&amp;", '&'), ("&quot;", '"')];

/// The text as it is shown, and its tags.
pub fn parse(mut html: &str) -> Result<(String, Vec<String>), String> {
    let (mut text, mut tags, mut open) = (String::new(), Vec::new(), Vec::new());
    while let Some(at) = html.find(['<', '>', '&']) {
        text += &html[..at];
        html = &html[at..];
        if let Some((rest, c)) = ENTITIES.iter().find_map(|(name, c)| Some((html.strip_prefix(name)?, *c))) {
            text.push(c);
            html = rest;
            continue;
        }
        let (tag, rest) =
            html.strip_prefix('<').and_then(|rest| rest.split_once('>')).ok_or("unescaped symbol")?;
        let name = tag.split(' ').next().unwrap_or_default();
        match name.strip_prefix('/') {
            Some(closed) if open.pop() == Some(closed) => {}
            Some(closed) => return Err(format!("unmatched end tag \"{closed}\"")),
            None if TAGS.split(' ').any(|known| known == name) => {
                open.push(name);
                tags.push(name.to_owned());
            }
            None => return Err(format!("unsupported start tag \"{name}\"")),
        }
        html = rest;
    }
    match open.pop() {
        Some(name) => Err(format!("can't find end tag corresponding to start tag \"{name}\"")),
        None => Ok((text + html, tags)),
    }
}
