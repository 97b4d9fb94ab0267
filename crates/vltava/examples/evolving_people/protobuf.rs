//! Both versions of a person, in Protobuf. prost-build would make the structs from the same files.

use vltava::codec::{HasSchema, Protobuf, Registered, Schema};
use vltava::prelude::*;

use crate::{News, Person};

#[derive(prost::Message)]
pub(crate) struct First {
    #[prost(string, tag = "1")]
    user_name: String,
    #[prost(int32, optional, tag = "2")]
    birthday: Option<i32>,
    #[prost(string, repeated, tag = "3")]
    friends: Vec<String>,
}

impl HasSchema for First {
    fn schema() -> Schema {
        Schema::protobuf(include_str!("schemas/person_1.proto"))
    }
}

impl Codable for First {
    type Codec = Registered<Protobuf>;
}

#[derive(prost::Message)]
pub(crate) struct Second {
    #[prost(string, tag = "1")]
    user_name: String,
    #[prost(int32, optional, tag = "2")]
    birthday: Option<i32>,
    #[prost(string, repeated, tag = "3")]
    friends: Vec<String>,
    #[prost(string, optional, tag = "4")]
    lives_in: Option<String>,
}

impl HasSchema for Second {
    fn schema() -> Schema {
        Schema::protobuf(include_str!("schemas/person_2.proto"))
    }
}

impl Codable for Second {
    type Codec = Registered<Protobuf>;
}

impl Person for First {
    fn hear(&mut self, news: News) {
        match news {
            News::Joined { name, birthday } => (self.user_name, self.birthday) = (name, Some(birthday)),
            News::Befriended(friend) => self.friends.push(friend),
            News::Moved(_) => {}
        }
    }
}

impl Person for Second {
    fn hear(&mut self, news: News) {
        match news {
            News::Joined { name, birthday } => (self.user_name, self.birthday) = (name, Some(birthday)),
            News::Befriended(friend) => self.friends.push(friend),
            News::Moved(town) => self.lives_in = Some(town),
        }
    }
}
