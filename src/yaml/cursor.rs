//! Finds the text at a place that the parser reports, to see what the parser passed over there.

use saphyr_parser::Marker;

/// It only moves forward, so that all lookups together read the file once.
pub(super) struct Cursor<'a> {
    rest: &'a str,
    line: usize,
    column: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, column: 0 }
    }

    /// The text from `place` to the end of the file. `place` must not precede an earlier one.
    pub fn text_from(&mut self, place: Marker) -> &'a str {
        while self.line < place.line() {
            self.rest = self.rest.split_once('\n').map_or("", |(_, later)| later);
            self.line += 1;
            self.column = 0;
        }
        let mut characters = self.rest.chars();
        while self.column < place.col() {
            characters.next();
            self.column += 1;
        }
        self.rest = characters.as_str();
        self.rest
    }
}
