//! Draws a picture of the pane. Of all that the sandbox sent, only characters and colours reach the terminal.

use std::fmt::Write;

use anstyle_parse::{Params, Parser, Perform};
use belay_proto::{TerminalPoint, TerminalView};

use crate::output::is_unsafe;

/// `card` lies over the pane's last rows, and `status` takes the row below it.
pub fn draw(view: &TerminalView, card: &[String], status: &str, size: TerminalPoint) -> String {
    let pane_rows = (size.y as usize).saturating_sub(card.len() + 1);
    // Shown all at once, by terminals that can.
    let mut out = Painter("\x1b[?2026h\x1b[?25l\x1b[0m".into());
    for row in 0..pane_rows {
        // A colour carries over from one line to the next, but must not fill the row.
        _ = write!(out.0, "\x1b[{};1H\x1b7\x1b[0m\x1b[2K\x1b8", row + 1);
        out.paint(view.lines.get(row).map_or("", String::as_str));
    }
    let own = card.iter().map(|line| ("0;1", line.as_str())).chain([("0;7", status)]);
    for (row, (style, line)) in (pane_rows + 1..).zip(own) {
        _ = write!(out.0, "\x1b[{row};1H\x1b[0m\x1b[2K\x1b[{style}m");
        out.paint(line);
    }
    if let Some(TerminalPoint { x, y }) = view.cursor.filter(|cursor| (cursor.y as usize) < pane_rows) {
        _ = write!(out.0, "\x1b[{};{}H\x1b[?25h", y + 1, x.saturating_add(1));
    }
    out.0 + "\x1b[0m\x1b[?2026l"
}

/// Lines that fit `columns`, even if each character outside ASCII is a wide one.
pub fn wrapped(text: &str, columns: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for line in text.replace('\t', "    ").lines() {
        let (mut piece, mut width) = (String::new(), 0);
        for character in line.chars() {
            let wide = if character.is_ascii() { 1 } else { 2 };
            if width + wide > columns {
                lines.push(std::mem::replace(&mut piece, "  | ".into()));
                width = piece.len();
            }
            piece.push(character);
            width += wide;
        }
        lines.push(piece);
    }
    lines
}

struct Painter(String);

impl Painter {
    fn paint(&mut self, line: &str) {
        let mut parser: Parser = Parser::default();
        line.bytes().for_each(|byte| parser.advance(self, byte));
    }
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        if !is_unsafe(c) {
            self.0.push(c);
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
        if action == b'm' && intermediates.is_empty() && !ignore {
            let parts = |param: &[u16]| Vec::from_iter(param.iter().map(u16::to_string)).join(":");
            _ = write!(self.0, "\x1b[{}m", Vec::from_iter(params.iter().map(parts)).join(";"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_and_colours_come_through() {
        let mut painter = Painter(String::new());
        painter
            .paint("\x1b[38;5;1ma\x1b]52;c;eA==\x07\x1bP$qm\x1b\\\x1b[6n\x1b[>4;2m\x1b[2J\r\u{9b}\x1b[4:3mé");
        assert_eq!(painter.0, "\x1b[38;5;1ma\x1b[4:3mé");
    }

    #[test]
    fn a_wrapped_line_keeps_the_margin() {
        assert_eq!(wrapped("  | abcdef\nend", 8), ["  | abcd", "  | ef", "end"]);
    }
}
