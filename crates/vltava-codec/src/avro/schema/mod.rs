//! A parsed schema: a graph of types, in which named ones may form cycles.

mod layout;
mod name;
mod normalize;
mod parse;
mod shape;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;

pub(super) use name::Name;
pub(super) use normalize::{normalize, with_references_inlined};
pub(super) use parse::Rigor;
use serde_json::Value;

use super::logical::Logical;

/// A node's place in its [`Model`].
pub(super) type Id = usize;

/// The types of a schema, and of those that it refers to.
pub(super) struct Model {
    nodes: Vec<Node>,
    pub(super) root: Id,
}

pub(super) struct Node {
    pub(super) kind: Kind,
    pub(super) logical: Option<Logical>,
}

/// The type of every map's keys.
pub(super) static KEY: Node = Node { kind: Kind::String, logical: Some(Logical::Key) };

/// The tag is explicit, since decoding one out of a niche would cost each field several instructions.
#[repr(u8)]
pub(super) enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(Name, usize),
    Enum(Name, Symbols),
    Record(Name, Record),
    Array(Id),
    Map(Id),
    Union(Vec<Id>),
}

pub(super) struct Symbols {
    pub(super) list: Vec<String>,
    pub(super) positions: BTreeMap<String, usize>,
    pub(super) default: Option<usize>,
}

#[derive(Default)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    pub(super) positions: BTreeMap<String, usize>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) aliases: Vec<String>,
    pub(super) node: Id,
    /// The default as the schema gives it. Other defaults may be built from it.
    pub(super) declared: Option<Value>,
    /// The default, encoded.
    pub(super) default: Option<Vec<u8>>,
}

impl Model {
    #[inline]
    pub(super) fn root(&self) -> &Node {
        &self[self.root]
    }

    /// The full name of the outermost type, if that is a record.
    pub(super) fn record_name(&self) -> Option<&str> {
        match &self.root().kind {
            Kind::Record(name, _) => Some(name.full()),
            _ => None,
        }
    }

    /// A union's branches. Other types have none.
    #[inline]
    pub(super) fn branches<'m>(&'m self, node: &'m Node) -> impl Iterator<Item = &'m Node> + Clone {
        let ids = if let Kind::Union(ids) = &node.kind { &ids[..] } else { &[] };
        ids.iter().map(|&id| &self[id])
    }

    /// The branches that a Rust enum's variants stand for, with their positions. An `Option` around it has the null.
    #[inline]
    pub(super) fn variants<'m>(
        &'m self,
        union: &'m Node,
        in_option: bool,
    ) -> impl Iterator<Item = (usize, &'m Node)> + Clone {
        self.branches(union).enumerate().filter(move |(_, branch)| !(in_option && branch.is_null()))
    }

    /// A type in words, with the branches of a union.
    pub(super) fn describe(&self, node: &Node) -> String {
        let Kind::Union(_) = node.kind else { return format!("`{node}`") };
        let branches: Vec<_> = self.branches(node).take(20).map(Node::to_string).collect();
        format!("`[{}]`", branches.join(", "))
    }
}

impl Index<Id> for Model {
    type Output = Node;

    #[inline]
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Kind {
    fn primitive(word: &str) -> Option<Self> {
        let all =
            [Self::Null, Self::Boolean, Self::Int, Self::Long, Self::Float, Self::Double, Self::Bytes, Self::String];
        all.into_iter().find(|kind| kind.word() == word)
    }

    pub(super) fn word(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(..) => "fixed",
            Self::Enum(..) => "enum",
            Self::Record(..) => "record",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Union(_) => "union",
        }
    }
}

impl Node {
    #[inline]
    pub(super) fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    #[inline]
    pub(super) fn name(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Fixed(name, _) | Kind::Enum(name, _) | Kind::Record(name, _) => Some(name),
            _ => None,
        }
    }

    pub(super) fn has_symbol(&self, name: &str) -> bool {
        matches!(&self.kind, Kind::Enum(_, symbols) if symbols.positions.contains_key(name))
    }

    /// What sets it apart from the other branches of a union.
    pub(super) fn label(&self) -> &str {
        self.name().map_or(self.kind.word(), Name::full)
    }

    /// Whether a Rust type or variant called `name` stands for this branch.
    #[inline]
    pub(super) fn answers_to(&self, name: &str) -> bool {
        match self.name() {
            Some(own) => own.short() == name || own.full() == name,
            None => self.kind.word().eq_ignore_ascii_case(name),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.word())?;
        if let Some(name) = self.name() {
            write!(f, " {}", name.full())?;
        }
        if let Kind::Fixed(_, size) = self.kind {
            write!(f, " of {size} bytes")?;
        }
        self.logical.map_or(Ok(()), |logical| write!(f, " as {logical}"))
    }
}
