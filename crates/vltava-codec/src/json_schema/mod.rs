//! JSON Schema, for schemas that are known only at run time. A schema that names no draft is read as draft 7.

mod compare;
mod documents;
mod effort;
mod shape;
#[cfg(test)]
mod tests;

use boon::{Compiler, Draft, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde::de::IgnoredAny;
use serde_json::Value;

use self::documents::Documents;
use crate::schema::{Language, Transcoder, Unfolding};
use crate::{CodecError, Json, Schema, Shape, json};

/// How deep a record's arrays and objects may be nested. It is serde_json's limit too.
const DEPTH: usize = 127;

impl Language for Json {
    fn normalize(&self, schema: &Schema) -> Result<String, CodecError> {
        Compiled::new(schema)?;
        let mut document = Json::document(schema)?;
        document.sort_all_objects();
        Ok(document.to_string())
    }

    fn obstacles(&self, reader: &Schema, written: &Schema) -> Result<Vec<String>, CodecError> {
        compare::versions(&Compiled::new(reader)?.documents, &Compiled::new(written)?.documents)
    }

    fn transcoder(&self, schema: &Schema, _: Option<&[u8]>) -> Result<Box<dyn Transcoder>, CodecError> {
        Ok(Box::new(Compiled::new(schema)?))
    }
}

struct Compiled {
    title: Option<String>,
    documents: Documents,
    schemas: Schemas,
    root: SchemaIndex,
}

impl Compiled {
    fn new(schema: &Schema) -> Result<Self, CodecError> {
        let sources = documents::gather(schema)?;
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V7);
        // A loader that knows no scheme. The default one would read files.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        for (url, document) in &sources {
            compiler.add_resource(url.as_str(), document.clone()).map_err(invalid)?;
        }
        let mut schemas = Schemas::new();
        let root = compiler.compile(documents::ROOT, &mut schemas).map_err(invalid)?;
        let documents = Documents::new(sources);
        effort::check(&documents, &Value::Null)?;
        Ok(Self { title: Json::title(documents.root()), documents, schemas, root })
    }
}

impl Transcoder for Compiled {
    fn name(&self) -> Option<&str> {
        self.title.as_deref()
    }

    fn shape(&self) -> Shape {
        self.documents.shape_of(self.documents.root(), &mut Unfolding::default())
    }

    fn write_json(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError> {
        let start = out.len();
        if json::decode::<IgnoredAny>(body).is_ok() && compact(body, out) <= DEPTH {
            return Ok(());
        }
        out.truncate(start);
        // Only a full reading keeps track of the fields.
        Err(json::decode::<Value>(body).err().unwrap_or_else(|| CodecError::new("it is not JSON")))
    }

    fn write_body(&self, value: &Value, out: &mut Vec<u8>) -> Result<(), CodecError> {
        effort::check(&self.documents, value)?;
        self.schemas.validate(value, self.root).map_err(|error| CodecError::new(describe(&error)))?;
        Ok(serde_json::to_writer(out, value)?)
    }
}

/// Appends valid JSON without the space between its tokens, and returns how deep it is nested.
fn compact(text: &[u8], out: &mut Vec<u8>) -> usize {
    let (mut quoted, mut escaped, mut depth, mut deepest) = (false, false, 0, 0);
    for &byte in text {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ if byte.is_ascii_whitespace() => continue,
            _ => {}
        }
        deepest = deepest.max(depth);
        out.push(byte);
    }
    deepest
}

fn invalid(error: boon::CompileError) -> CodecError {
    let why = match &error {
        boon::CompileError::ValidationError { src, .. } => describe(src),
        boon::CompileError::LoadUrlError { url, .. } => {
            format!("it refers to `{}`, but has no reference of that name", url.trim_start_matches(documents::ROOT))
        }
        _ => format!("{error:#}"),
    };
    CodecError::new(format_args!("the schema is not valid: {}", printable(&why)))
}

/// The cause that lies deepest in the value. Where there are alternatives, that is the one which came nearest to fitting.
fn describe(error: &ValidationError<'_, '_>) -> String {
    let (mut pending, mut deepest) = (vec![error], None::<&ValidationError<'_, '_>>);
    while let Some(error) = pending.pop() {
        let depth = |error: &ValidationError<'_, '_>| error.instance_location.tokens.len();
        if error.causes.is_empty() && deepest.is_none_or(|deepest| depth(error) >= depth(deepest)) {
            deepest = Some(error);
        }
        pending.extend(&error.causes);
    }
    let error = deepest.unwrap_or(error);
    let steps = error.instance_location.tokens.iter().map(|token| match token {
        boon::InstanceToken::Prop(name) => format!(".{name}"),
        boon::InstanceToken::Item(index) => format!("[{index}]"),
    });
    at(&String::from_iter(steps), &error.kind.to_string())
}

/// A message about the field at `path`, whose steps are each `.name` or `[index]`.
fn at(path: &str, what: &str) -> String {
    match path.strip_prefix('.').unwrap_or(path) {
        "" => printable(what),
        path => format!("field `{}`: {}", printable(path), printable(what)),
    }
}

fn printable(text: &str) -> String {
    text[..text.floor_char_boundary(400)].replace(char::is_control, "\u{fffd}")
}
