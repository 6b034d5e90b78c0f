//! The part of an answer that is worth hearing.

use crate::markdown::{Node, parse};

/// Browsers cut long utterances short.
const LONGEST: usize = 240;

/// Its sentences, without code and addresses. A link's label stays, as does code that is one plain word.
pub fn sentences(markdown: &str) -> Vec<String> {
    let mut text = String::new();
    write(&parse(markdown), &mut text);
    let mut sentences = Vec::new();
    for line in text.split(BREAK) {
        let mut words = line.split_whitespace().filter(|word| !is_address(word)).peekable();
        let mut sentence = String::new();
        while let Some(word) = words.next() {
            sentence = sentence + word + " ";
            if word.ends_with(['.', '!', '?']) || sentence.len() > LONGEST || words.peek().is_none() {
                sentences.push(std::mem::take(&mut sentence).trim_end().to_owned());
            }
        }
    }
    sentences.retain(|sentence| sentence.contains(char::is_alphanumeric));
    sentences
}

/// Unicode's paragraph separator.
const BREAK: char = '\u{2029}';

fn write(nodes: &[Node], text: &mut String) {
    for node in nodes {
        match node {
            Node::Text(own) => text.push_str(own),
            Node::Element(element) => match (element.tag, &element.children[..]) {
                ("code", [Node::Text(word)]) if word.chars().all(char::is_alphabetic) => text.push_str(word),
                ("code" | "pre", _) => {}
                ("a" | "em" | "strong" | "del" | "span", children) => write(children, text),
                (_, children) => {
                    text.push(BREAK);
                    write(children, text);
                    text.push(BREAK);
                }
            },
        }
    }
}

/// A URL or a path.
fn is_address(word: &str) -> bool {
    word.contains("www.")
        || word.matches('/').count() > 1
        || (word.contains('/') && word.trim_end_matches('.').contains('.'))
}

#[cfg(test)]
mod tests {
    #[test]
    fn code_and_links_are_left_out() {
        let answer = "## Done\n\nI **fixed** `main` in src/a.rs with `x.y()` and/or luck. See [the guide](https://a.test/b) \
            or https://a.test/c\n\n```sh\nrm -rf build\n```\n\n- One\n- Two";
        let expected = ["Done", "I fixed main in with and/or luck.", "See the guide or", "One", "Two"];
        assert_eq!(super::sentences(answer), expected);
    }
}
