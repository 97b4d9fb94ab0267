//! `sasl.jaas.config`: a login module's class, a flag, options as `name="value"`, and a semicolon.

use std::collections::BTreeMap;

/// No `Debug`, and no part of it in a message: after a misplaced quote, any word may be a password.
#[derive(Default)]
pub(super) struct Login {
    /// The class, without its package.
    pub(super) module: String,
    pub(super) options: BTreeMap<String, String>,
}

impl Login {
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let mut rest = Rest(text);
        let class = rest.word()?;
        let flag = rest.word()?.to_lowercase();
        if !["required", "requisite", "sufficient", "optional"].contains(&&*flag) {
            return Err("it must begin with a login module's class and the word `required`");
        }
        let mut options = BTreeMap::new();
        while !rest.take(";") {
            if rest.0.is_empty() {
                return Err("it must end with a semicolon; in a file, each line but the last needs a backslash");
            }
            let name = rest.word()?;
            if !rest.take("=") {
                return Err("each option must be written as name=\"value\"");
            }
            options.insert(name, rest.word()?);
        }
        rest.skip_blanks();
        if !rest.0.is_empty() {
            return Err("nothing may follow the semicolon");
        }
        Ok(Self { module: class.rsplit('.').next().unwrap_or_default().into(), options })
    }

    /// An option's value, unless it is missing or empty.
    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn skip_blanks(&mut self) {
        loop {
            self.0 = self.0.trim_start();
            let end = match self.0.get(..2) {
                Some("//") => "\n",
                Some("/*") => "*/",
                _ => return,
            };
            self.0 = self.0.split_once(end).map_or("", |(_, after)| after);
        }
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.skip_blanks();
        self.0.strip_prefix(symbol).map(|after| self.0 = after).is_some()
    }

    fn word(&mut self) -> Result<String, &'static str> {
        self.skip_blanks();
        let mut chars = self.0.chars();
        let quote = match chars.next() {
            Some(quote @ ('"' | '\'')) => quote,
            Some('“' | '”' | '‘' | '’') => return Err("it has typographic quotes where plain ones must be"),
            _ => {
                let end = self.0.find(|c: char| c.is_whitespace() || c == '=' || c == ';').unwrap_or(self.0.len());
                let (word, after) = self.0.split_at(end);
                self.0 = after;
                return Ok(word.into());
            }
        };
        let (mut word, mut next) = (String::new(), || chars.next().ok_or("a quote is not closed"));
        loop {
            word.push(match next()? {
                found if found == quote => break,
                '\\' => match next()? {
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    escaped => escaped,
                },
                found => found,
            });
        }
        self.0 = chars.as_str();
        Ok(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_escapes_and_comments_are_read_as_java_reads_them() {
        let text = r#"a.b.PlainLoginModule REQUIRED /* c */ username = 'a "b"; c' password="p\\\"=//" n=1 // d
            ;"#;
        let login = Login::parse(text).unwrap();
        assert_eq!(login.module, "PlainLoginModule");
        let options = ["username", "password", "n"].map(|name| login.option(name).unwrap());
        assert_eq!(options, [r#"a "b"; c"#, r#"p\"=//"#, "1"]);
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, expected) in [
            ("M username=\"a\";", "`required`"),
            ("M required username=\"a\"", "semicolon"),
            ("M required username=\"a;", "not closed"),
            ("M required username=“a”;", "typographic"),
            ("M required username;", "name=\"value\""),
            ("M required; N required;", "nothing may follow"),
        ] {
            assert!(Login::parse(text).err().unwrap().contains(expected), "{text}");
        }
    }
}
